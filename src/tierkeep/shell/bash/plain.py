"""Recognises text that is one literal command and nothing else."""

from __future__ import annotations

from tierkeep.shell.analysis import UNKNOWN
from tierkeep.shell.bash.syntax import Pipeline, Simple, Text, bare

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.bash.syntax import Block, Node, Redirect, Word
    from tierkeep.shell.model import Run


def is_plain(script: Block, runs: list[Run]) -> bool:
    if len(script.statements) != 1:
        return False
    node = script.statements[0]
    piped = isinstance(node, Pipeline)
    commands = [_literal_argv(c) for c in (node.commands if isinstance(node, Pipeline) else [node])]
    if piped and (len(commands) != 2 or not _only_prints(commands[0])):
        return False
    if isinstance(node, Pipeline) and node.negated:
        return False
    # A wrapper, a brace or inline code makes what runs differ from what is written.
    return commands == [run.argv for run in runs]


def _only_prints(argv: list[str] | None) -> bool:
    if not argv:
        return False
    # `printf -v` assigns, and a subscript in the name can run commands.
    return argv[0] == "echo" or (argv[0] == "printf" and not "".join(argv[1:2]).startswith("-v"))


def _literal_argv(node: Node) -> list[str] | None:
    if not isinstance(node, Simple) or node.assignments or not node.words:
        return None
    if not all(map(_is_literal, node.words)) or not all(map(_is_harmless, node.redirects)):
        return None
    return ["".join(part.text for part in word if isinstance(part, Text)) for word in node.words]


def _is_literal(word: Word) -> bool:
    return all(
        isinstance(part, Text)
        and UNKNOWN not in part.text
        and (part.quoted or not any(wildcard in part.text for wildcard in "*?[("))
        for part in word
    )


def _is_harmless(redirect: Redirect) -> bool:
    if redirect.operator in ("<<", "<<-", "<<<"):
        return redirect.descriptor in ("", "0") and _is_literal(redirect.target)
    spelling = redirect.descriptor + redirect.operator + bare(redirect.target)
    return spelling == "2>&1" and len(redirect.target) == 1
