"""What an entry cites, and whether that has changed since.

An entry's `sum` has one item for each of its `cites`: a hash of the file, a hash of the cited lines
with their length, `+` for what is only known to be there, or nothing.
"""

from __future__ import annotations

import os
import stat

from tierkeep.memory import comments
from tierkeep.workspace import text_files
from tierkeep.workspace.digests import digest
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.workspace.repo import Repo

MAX_BYTES = 1_000_000
# What one look at a tier may read, and hash in search of lines that moved. A hook waits for it.
_BUDGET = 30_000_000
_PRESENT = "+"


def _hash(data: bytes) -> str:
    return digest(data)[:6]


def _number(text: str) -> int:
    digits = text.removeprefix("L")
    return int(digits) if digits.isdecimal() and len(digits) < 10 else 0


def _parts(cite: str) -> tuple[str, int, int]:
    """A path, and its first and last line or zeros. A symbol or a test stands for its file."""
    folder, slash, name = cite.rpartition("/")
    file = name.partition(":")[0].partition("#")[0]
    first, _, last = name[len(file) + 1 :].partition(":")[0].partition("-")
    start, end = sorted((_number(first), _number(last or first)))
    return folder + slash + file, start, end


def path_of(cite: str) -> str:
    return _parts(cite)[0]


def _plain(data: bytes) -> bytes:
    """Text in one encoding, with one kind of line end and no space before it."""
    try:
        text = text_files.decode(data)[0].encode("utf-8", "surrogateescape")
    except ValueError:
        return data
    return b"\n".join([line.rstrip() for line in text.splitlines()]).rstrip() + b"\n"


class CitedFiles:
    """The cited files at one moment. Each is read once."""

    __slots__ = ("_left", "_read", "_repo")

    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._read: dict[str, bytes | bool] = {}
        self._left = _BUDGET

    def _load(self, path: str) -> bytes | bool:
        if ".." in path.split("/") or "\\" in path or path[1:2] == ":" or path[:1] in ("", "/"):
            return False
        inside = self._repo.relative(self._repo.path(path))
        if not inside:
            return False
        real = self._repo.path(inside)
        status = os.stat(real)
        # A hash is committed, and would let a password be guessed against it.
        private = any(part == ".git" or part[:4] == ".env" for part in inside.lower().split("/"))
        if private or not stat.S_ISREG(status.st_mode):
            return True
        if status.st_size > min(MAX_BYTES, self._left):
            return True
        self._left -= status.st_size
        with open(real, "rb") as file:
            return _plain(file.read(MAX_BYTES))

    def _content(self, path: str) -> bytes | bool:
        """A file's text, or else whether the repository has such a thing."""
        if path not in self._read:
            try:
                self._read[path] = self._load(path)
            except (OSError, ValueError) as error:
                self._read[path] = isinstance(error, PermissionError)
        return self._read[path]

    def _find(self, cite: str) -> tuple[str, int, int]:
        """A file may have `#` or `:` in its own name."""
        parts = _parts(cite)
        return parts if parts[0] == cite or self._content(cite) is False else (cite, 0, 0)

    def sum_of(self, cite: str) -> str:
        path, first, last = self._find(cite)
        content = False if "://" in cite else self._content(path)
        if isinstance(content, bool):
            return _PRESENT * content
        lines = b"\n".join(content.split(b"\n")[first - 1 : last]).strip(b"\n") if first else b""
        return f"{_hash(lines)}.{len(lines)}" if lines else _hash(content)

    def _contains_lines(self, content: bytes, wanted: str, length: int) -> bool:
        """Whether any run of whole lines has this hash and length."""
        start = 0
        while start + length < len(content):
            if content[start + length] == ord("\n"):
                self._left -= length
                if self._left < 0 or _hash(content[start : start + length]) == wanted:
                    return True
            start = content.find(b"\n", start) + 1 or len(content)
        return False

    def _change(self, cite: str, kept: str) -> str | None:
        path = self._find(cite)[0]
        content = self._content(path)
        if content is False:
            return f"{path} is gone"
        if content is True or kept == _PRESENT:
            return None
        wanted, _, length = kept.partition(".")
        if length:
            same = self.sum_of(cite) == kept or self._contains_lines(
                content, wanted, _number(length)
            )
        else:
            same = _hash(content) == wanted
        return None if same else f"{cite} has changed"

    def changes(self, fields: dict[str, str]) -> dict[str, str]:
        """What has become of each cited file that is not as it was, by its path."""
        cites, sums = comments.cites_of(fields), fields.get("sum", "").split(",")
        if len(cites) != len(sums):
            return {}  # a person has edited the list, so the two no longer pair up
        pairs = [(cite, kept) for cite, kept in zip(cites, sums, strict=True) if kept]
        found = {cite: self._change(cite, kept) for cite, kept in pairs}
        return {self._find(cite)[0]: why for cite, why in found.items() if why}

    def stale_reason(self, fields: dict[str, str]) -> str | None:
        reasons = list(self.changes(fields).values())
        more = f", and {len(reasons) - 2} more" * (len(reasons) > 2)
        return ", ".join(reasons[:2]) + more or None

    def field(self, cites: list[str]) -> dict[str, str]:
        """`cites` as a comment holds it, from what a caller gave."""
        found = []
        for cite in cites:
            path = cite.strip().replace("\\", "/")
            if path.startswith(("http://", "https://")):
                found.append(comments.encode(path))
                continue
            inside = self._repo.relative(path) if os.path.isabs(path) else path
            parts = [part for part in (inside or "").split("/") if part not in ("", ".")]
            if not parts or ".." in parts:
                raise Refusal(
                    f"'{one_line(cite, 80)}' is not a file of this repository. "
                    "Cite paths from its root, such as src/app.py or src/app.py:10-20."
                )
            found.append(comments.encode("/".join(parts)))
        return {"cites": ",".join(dict.fromkeys(found))} if found else {}

    def summed(self, fields: dict[str, str]) -> dict[str, str]:
        """An entry's fields, vouching for what it cites as that is now."""
        sums = [self.sum_of(cite) for cite in comments.cites_of(fields)]
        if any(sums):
            return {**fields, "sum": ",".join(sums)}
        return {name: value for name, value in fields.items() if name != "sum"}


def stale_reason(repo: Repo, fields: dict[str, str]) -> str | None:
    """Why an entry with this comment is doubtful, such as `src/a.py has changed`, if it is."""
    return CitedFiles(repo).stale_reason(fields)
