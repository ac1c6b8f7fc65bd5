"""Reads, checks and amends the constitution's file."""

from __future__ import annotations

import os

from tierkeep.workspace import files, formats, text_files
from tierkeep.workspace.baseline import AcceptedFiles
from tierkeep.workspace.errors import Refusal, describe_os_error
from tierkeep.workspace.text import credentials, hidden_characters
from tierkeep.workspace.text.sanitizer import escape_frames

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tierkeep.approvals.requests import ApprovalRequest
    from tierkeep.policy.model import Policy
    from tierkeep.workspace.repo import Repo

FILE = ".github/constitution.md"
TOOL = "propose_amendment"
_MAX_BYTES = 500_000


def read_within(repo: Repo, path: str, most: int) -> bytes:
    """Raises ValueError, with the cause, for what is too large or is no file of the repository."""
    if repo.relative(path) is None:
        raise ValueError("it leads out of the repository, by a link")
    if not os.path.isfile(path) or os.path.getsize(path) > most:
        raise ValueError(f"it is not a file of at most {most:,} bytes")
    return files.read(path) or b""


class Constitution:
    """The file as it is now. Raises Refusal if there is none that can be read."""

    __slots__ = ("data", "encoding", "limit", "path", "text")

    def __init__(self, repo: Repo, policy: Policy, *, in_force: bool = False) -> None:
        """With `in_force`, a change that is held is left out."""
        if not (section := policy.constitution):
            raise Refusal("There is no constitution. `tierkeep init --constitution` starts one.")
        self.path: str = section["file"]
        self.limit: int = section["limit"]
        real = repo.path(self.path)
        accepted = AcceptedFiles(repo) if in_force and policy.rule_for(self.path) else None
        held = accepted if accepted and accepted.is_held(self.path) else None
        if not held and not os.path.lexists(real):
            raise Refusal(f"The constitution, {self.path}, is missing. `tierkeep init` writes one.")
        try:
            self.data = (
                (held.copy_of(self.path) or b"") if held else read_within(repo, real, _MAX_BYTES)
            )
            self.text, self.encoding = text_files.decode(self.data)
        except (OSError, ValueError) as error:
            cause = describe_os_error(error) if isinstance(error, OSError) else error
            raise Refusal(f"The constitution, {self.path}, cannot be read: {cause}.") from None

    def excess(self) -> str | None:
        if (size := _size(self.text)) <= self.limit:
            return None
        return (
            f"The constitution, {self.path}, has {size:,} bytes, and agents are given only the "
            f"first {self.limit:,}. Shorten it, or raise `constitution.limit` in the policy."
        )

    def prompt_text(self) -> str:
        """As much as the budget holds, safe to put in a frame."""
        text = escape_frames(
            hidden_characters.reveal(credentials.redact(_plain(self.text)[: self.limit + 4000]))
        )
        if self.excess() is None:
            return text
        kept = text.encode()[: self.limit].decode(errors="ignore")
        kept = kept.rpartition("\n")[0] or kept
        return f"{kept}\n[Cut here. The rest binds you too: read {self.path} before you act.]"

    def amended(self, change: dict[str, Any]) -> tuple[bytes, list[str]]:
        """The file's bytes after a change, and the lines that differ."""
        from tierkeep.features.constitution import amendment

        text = amendment.applied(
            self.text, *[change.get(k, "") for k in ("section", "old", "text")]
        )
        size = _size(text)
        if size > max(self.limit, _size(self.text)):  # one that is too long may always shrink
            raise Refusal(
                f"That would make the constitution {size:,} bytes, and its limit is "
                f"{self.limit:,}. Say it more briefly, or in place of a rule that it outdates."
            )
        if not self.encoding.round_trips(text):
            raise Refusal(
                f"{self.path} is saved as {self.encoding.name}, which cannot hold that text. "
                "Use plainer characters, or have a person save the file as UTF-8."
            )
        return self.encoding.encode(text), amendment.changed_lines(self.text, text)


def _plain(text: str) -> str:
    return text_files.repair_stray_bytes(text).replace("\r\n", "\n").replace("\r", "\n").strip()


def _size(text: str) -> int:
    """The same in every checkout, whatever its encoding and line ends."""
    return len(_plain(text).encode())


def find_problems(repo: Repo, policy: Policy) -> list[str]:
    """For `tierkeep check`."""
    if not policy.constitution:
        return []
    try:
        constitution = Constitution(repo, policy)
    except Refusal as refusal:
        return [str(refusal)]
    text, found = _plain(constitution.text), [constitution.excess()]
    if not text:
        found.append(f"The constitution, {constitution.path}, is empty.")
    if hit := credentials.find(text) or hidden_characters.find(text):
        line = text.count("\n", 0, hit[1]) + 1
        found.append(f"{constitution.path}, line {line}, holds {hit[0]}. Take it out.")
    real = repo.relative(repo.path(constitution.path)) or constitution.path
    if real != constitution.path and policy.rule_for(real, repo.ignores_case()) is None:
        found.append(
            f"{constitution.path} is a link to {real}, which is not protected. Name that instead."
        )
    return [problem for problem in found if problem]


def proposal(repo: Repo, policy: Policy, change: dict[str, Any]) -> dict[str, Any]:
    """A request's payload. Raises Refusal if the change could not be made now."""
    constitution = Constitution(repo, policy)
    lines = constitution.amended(change)[1]
    return {
        "v": formats.AMENDMENT.version,
        "file": constitution.path,
        "change": change,
        "lines": lines,
    }


def amend(repo: Repo, policy: Policy, request: ApprovalRequest, now: float) -> str:
    """Make the change that a person was shown, and no other. Returns what to tell them."""
    from tierkeep.workspace import journal

    asked = formats.AMENDMENT.upgrade(request.payload, f"Request {request.id}")
    with journal.Writer(repo) as writer:
        constitution = Constitution(repo, policy)
        try:
            data, lines = constitution.amended(asked["change"])
            if (constitution.path, lines) != (asked["file"], asked["lines"]):
                raise Refusal("The lines that it changes are no longer those that it shows.")
        except Refusal as refusal:
            raise Refusal(
                f"Nothing was written: the constitution has moved on since this was proposed. "
                f"{refusal} Edit {constitution.path} yourself, and refuse the request."
            ) from None
        change = journal.FileWrite(constitution.path, constitution.data, data)
        writer.commit("amendment", [change], now, agent=request.agent, granted=request.id)
    return f"Amended {constitution.path}. Commit it."
