"""Our marked block in the instructions that every Copilot reads, even where no hook runs."""

from __future__ import annotations

import os

from tierkeep.features.constitution import document
from tierkeep.policy.model import Policy
from tierkeep.rules import policy_summary
from tierkeep.workspace import files, journal, text_files
from tierkeep.workspace.errors import Refusal, describe_os_error
from tierkeep.workspace.repo import Repo

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.policy.model import Policy
    from tierkeep.workspace.repo import Repo

FILE = ".github/copilot-instructions.md"
_BEGIN = "<!-- tierkeep:begin -->"
_END = "<!-- tierkeep:end -->"
_NOTE = "<!-- `tierkeep check --fix` writes this block from policy.yml. Write yours outside it. -->"
_MAX_BYTES = 2_000_000


def _block(policy: Policy) -> list[str]:
    if not (part := policy.constitution):
        return []
    opening = (
        f"Follow the constitution in {policy_summary.code_span(part['file'])}. "
        "Read it first, unless you have been given it. "
        "These rules hold even where nothing enforces them:"
    )
    rules = policy_summary.summary_lines(policy)
    return [_BEGIN, _NOTE, "", "## Tierkeep", "", opening, "", *rules, "", _END]


def _span(lines: list[str]) -> tuple[int, int] | None:
    """A mark counts only on a line of its own, so that prose can mention it."""
    marks = [(n, line.strip()) for n, line in enumerate(lines) if line.strip() in (_BEGIN, _END)]
    if marks and [mark for _, mark in marks] != [_BEGIN, _END]:
        raise ValueError(f"it must have one line `{_BEGIN}` and then one `{_END}`, or neither")
    return (marks[0][0], marks[1][0] + 1) if marks else None


def _with_block(text: str, block: list[str]) -> str:
    lines, newline = text.splitlines(keepends=True), text_files.newline_of(text)
    ours, span = newline.join(block), _span(lines)
    if span is None:
        if not block:
            return text
        if not text:
            return ours + newline
        # The file ends as it did, so that taking the block out gives back the same bytes.
        if text.endswith(("\n", "\r")):
            return text + newline + ours + newline
        return text + newline + newline + ours
    head, tail = "".join(lines[: span[0]]), "".join(lines[span[1] :])
    there = "".join(lines[span[0] : span[1]])
    if there.split() == ours.split():  # a formatter may have wrapped it
        return text
    ending = there[len(there.rstrip("\r\n")) :]
    if block:
        return head + ours + ending + tail
    if head.endswith(newline * 2) and (not tail or tail.startswith(newline)):
        return head[: -len(newline) * (1 if ending else 2)] + tail
    return head + tail


def _rewritten(data: bytes, block: list[str]) -> bytes:
    text, encoding = text_files.decode(data)
    wanted = _with_block(text, block)
    if not encoding.can_encode(wanted):
        raise ValueError(f"its encoding, {encoding.name}, cannot hold a name in the policy")
    return data if wanted == text else encoding.encode(wanted)


def pending_content(repo: Repo, policy: Policy) -> bytes | None:
    """What the file should hold, or None if it does. Empty means that it held only our block."""
    block, real = _block(policy), repo.path(FILE)
    data = b""
    try:
        if os.path.lexists(real):
            data = document.read_within(repo, real, _MAX_BYTES)
        wanted = _rewritten(data, block)
    except (OSError, ValueError) as error:
        if not block and b"tierkeep:begin" not in data:
            return None  # none of our business
        cause = describe_os_error(error) if isinstance(error, OSError) else error
        raise Refusal(f"The guard's rules in {FILE} cannot be updated: {cause}.") from None
    return None if wanted == data else wanted


def update(repo: Repo, policy: Policy, now: float) -> bool:
    """Whether the file changed. It is a person's, so what it held is kept in the journal."""
    if pending_content(repo, policy) is None:
        return False
    path = repo.path(FILE)
    with journal.Writer(repo) as writer:
        before, after = files.read(path), pending_content(repo, policy)
        if after is None:
            return False
        if after or os.path.islink(path):
            change = journal.FileWrite(FILE, before, after)
        else:
            change = journal.FileRemoval(FILE, before)
        writer.commit("instructions", [change], now)
    return True
