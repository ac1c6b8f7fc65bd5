"""The command lines of Node, Perl, PHP and Ruby: finds the code and any edit in place."""

from __future__ import annotations

from tierkeep.shell.analysis import UNKNOWN_LINES
from tierkeep.shell.inline.in_place_edits import files_changed_by, without_folders
from tierkeep.shell.programs.options import ParsedArgs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.programs import ProgramCall

_NODE = ("JAVASCRIPT", "-e --eval", "-r --require --import --input-type --loader --env-file", "")
# The language, the options that hold code, others with a value, and those with an attached one.
_INTERPRETERS = {
    **dict.fromkeys(("bun", "deno", "node", "nodejs", "ts-node", "tsx", "zx"), _NODE),
    "perl": ("PERL", "-e -E", "-I", "-i -M -m -F -C -x -d -D -V"),
    "php": ("PHP", "-r", "-d -c", ""),
    "ruby": ("RUBY", "-e", "-r -I -C -E", "-i -F -x -W"),
}


def _interpret(call: ProgramCall) -> None:
    language, holds_code, valued, attached = _INTERPRETERS[call.name]
    args = call.args
    if call.name == "bun" and args[:1] == ["x"]:
        call.emulate("bunx", *args[1:])
        return
    if call.name in ("bun", "deno") and args[:1] in (["eval"], ["run"]):
        args = ["-p", *args[1:]] if args[0] == "eval" else args[1:]
    options = ParsedArgs(args, f"{holds_code} {valued}", attached, stop_at_operand=True)
    call.mark_opaque()
    if options.has("--check --help --version") or (language != "PHP" and options.has("-c")):
        return
    pieces, operands = options.values(holds_code), options.operands
    if not pieces:
        first = "".join(operands[:1])
        prints = language == "JAVASCRIPT" and options.has("-p --print")
        pieces, operands = [first if prints else call.content(first or "-")], operands[1:]
    if language == "RUBY":
        call.chdir(options.value("-C"))
    if "-i" in attached and options.has("-i"):
        simple = language == "PERL" and options.has("-p") and not options.value("-i")
        files = without_folders(call, operands)
        changed = files_changed_by(call, ";".join(pieces), files) if simple else files
        call.write("replace", *changed)
        if options.value("-i"):
            call.write_backups(files, options.value("-i"))
    if pieces != [UNKNOWN_LINES]:
        from tierkeep.shell.inline import languages
        from tierkeep.shell.inline.token_walker import TokenWalker

        TokenWalker(call, getattr(languages, language), "\n".join(pieces), operands).run()


HANDLERS = dict.fromkeys(_INTERPRETERS, _interpret)
