"""Recognises text that is one literal command and nothing else."""

from __future__ import annotations

from tierkeep.shell.analysis import UNKNOWN
from tierkeep.shell.bash.syntax import Simple, Text, bare

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.bash.syntax import Block, Node, Redirect, Word
    from tierkeep.shell.model import Run


def is_plain(script: Block, runs: list[Run]) -> bool:
    # A wrapper, a brace or inline code makes what runs differ from what is written.
    return len(runs) == 1 and [_literal_argv(node) for node in script.statements] == [runs[0].argv]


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
