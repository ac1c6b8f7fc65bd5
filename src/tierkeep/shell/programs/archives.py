"""Programs that are not yet read."""

from tierkeep.shell.programs import MODULES, Call

HANDLERS = dict.fromkeys(MODULES["programs.archives"].split(), Call.opaque)
