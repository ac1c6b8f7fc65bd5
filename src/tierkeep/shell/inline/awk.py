"""awk: output redirected to a file or a command, `system`, and gawk's editing in place."""

from __future__ import annotations

from tierkeep.shell.analysis import UNKNOWN
from tierkeep.shell.inline.lexer import AWK, Token, interpret_escapes, tokenize
from tierkeep.shell.programs.options import ParsedArgs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.programs import ProgramCall

_VALUED = "-F --field-separator -v --assign -f --file -e --source -i --include -l --load -E -W"


def _awk(call: ProgramCall) -> None:
    options = ParsedArgs(call.args, _VALUED, stop_at_operand=True)
    sources = [*options.values("-e --source"), *map(call.content, options.values("-f --file -E"))]
    operands = options.operands
    if not sources:
        sources, operands = operands[:1], operands[1:]
    settings = [word.partition("=") for word in options.values("-v --assign") + operands]
    variables = {name: value for name, equals, value in settings if equals}
    files = [word for word in operands if "=" not in word]
    variables["FILENAME"] = files[0] if len(files) == 1 else UNKNOWN
    variables.update((f"ARGV[{pos}]", word) for pos, word in enumerate(operands, 1))
    if any(name.startswith("inplace") for name in options.values("-i --include")):
        call.write("replace", *files)
    program = "\n".join(sources)
    call.analysis.effects.opaque |= program.startswith(UNKNOWN)
    if ">" in program or "|" in program or "system" in program:
        call.analysis.count_script(program)
        _statements(call, tokenize(program, AWK), variables)


def _statements(call: ProgramCall, tokens: list[Token], variables: dict[str, str]) -> None:
    printing = False
    start = 0
    for pos, token in enumerate(tokens):
        if token.kind == "group":
            _statements(call, token.children, variables)
            if pos and tokens[pos - 1].word == "system":
                call.run_shell(_value(call, token.children, 0, variables))
        elif token.word in ("print", "printf"):
            printing, start = True, pos + 1
        elif token.word in (";", "\n"):
            printing, start = False, pos + 1
        elif token.word == "=" and pos:
            variables[tokens[pos - 1].text] = _value(call, tokens, pos + 1, variables)
        elif token.word in (">", ">>") and printing:
            call.write("write", _value(call, tokens, pos + 1, variables))
        elif token.word == "|":
            before = _value(call, tokens, start, variables)
            if printing:
                call.run_shell(_value(call, tokens, pos + 1, variables), stdin=before + "\n")
            else:
                call.run_shell(before)  # "command" | getline
            printing, start = False, pos + 1


def _value(call: ProgramCall, tokens: list[Token], pos: int, variables: dict[str, str]) -> str:
    """Evaluate awk's concatenation of adjacent strings and variables, starting at `pos`."""
    pieces = []
    while pos < len(tokens) and tokens[pos].kind != "operator" and call.analysis.spend():
        token = tokens[pos]
        inside = tokens[pos + 1].children if pos + 1 < len(tokens) else []
        if token.word in ("ARGV", "ENVIRON") and inside:
            key = inside[0].text
            pieces.append(variables.get(f"{token.word}[{key}]") or call.variable(key) or UNKNOWN)
            pos += 1
        elif token.word == "sprintf" and inside:
            pieces.append(_formatted(call, inside, variables))
            pos += 1
        elif token.kind == "group":
            pieces.append(_value(call, token.children, 0, variables))
        elif token.kind == "name":
            pieces.append(variables.get(token.text, UNKNOWN))
        else:
            pieces.append(interpret_escapes(token.text))
        call.analysis.spend(len(pieces[-1]) // 64)
        pos += 1
    return "".join(pieces) or UNKNOWN


def _formatted(call: ProgramCall, tokens: list[Token], variables: dict[str, str]) -> str:
    from tierkeep.shell.programs.printers import format_text

    starts = [0, *(pos + 1 for pos, token in enumerate(tokens) if token.word == ",")]
    return format_text(call.analysis, [_value(call, tokens, pos, variables) for pos in starts])


HANDLERS = dict.fromkeys(("awk", "gawk", "mawk", "nawk"), _awk)
