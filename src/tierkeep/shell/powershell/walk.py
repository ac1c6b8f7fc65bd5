from tierkeep.shell.bash.walk import analyse as analyse
