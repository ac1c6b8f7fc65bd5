"""Programs that are not yet read."""

from tierkeep.shell.programs import MODULES, Call

HANDLERS = dict.fromkeys(MODULES["inline.interpreters"].split(), Call.opaque)
