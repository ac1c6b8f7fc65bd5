"""sh, bash and other shells, given a script by `-c`, standard input or a file just written."""

from __future__ import annotations

from tierkeep.shell.analysis import UNKNOWN_LINES
from tierkeep.shell.programs.options import ParsedArgs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.programs import ProgramCall


def _shell(call: ProgramCall) -> None:
    args = call.args
    leading = 0
    while args[leading : leading + 1] and args[leading].startswith(("-", "+")):
        leading += 2 if args[leading].endswith(("o", "O")) else 1
    args = ["-" + w[1:] if w[:1] == "+" else w for w in args[:leading]] + args[leading:]
    options = ParsedArgs(args, "-o -O --rcfile --init-file", stop_at_operand=True)
    operands = options.operands
    if options.has("-n --version --help"):
        return
    stdin = call.stdin
    if options.has("-c --command"):
        text, arguments = "".join(operands[:1]), operands[1:]
    elif operands and not options.has("-s"):
        text, arguments = call.content(operands[0]), operands
    else:
        text, arguments, stdin = call.content("-"), [call.name, *operands], UNKNOWN_LINES
    if text == UNKNOWN_LINES:
        call.mark_opaque()
        return
    call.wrapper = True
    call.output = call.run_shell(text, arguments, stdin)


HANDLERS = dict.fromkeys(("ash", "bash", "dash", "fish", "ksh", "mksh", "sh", "zsh"), _shell)
