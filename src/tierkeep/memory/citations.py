"""Checksums of the files that entries cite, used to detect stale entries.

An entry's `sum` field has one item for each of its `cites`: a hash of the file, a hash and the
length of the cited lines, `+` if only the file's existence is recorded, or nothing.
"""

from __future__ import annotations

import os
import stat

from tierkeep.memory import metadata
from tierkeep.workspace import text_files
from tierkeep.workspace.digests import digest
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

MAX_BYTES = 1_000_000
# Checking a tier reads and hashes at most this many bytes, because a hook waits for it.
_MAX_TOTAL_BYTES = 30_000_000
_PRESENT = "+"


def _hash(data: bytes) -> str:
    return digest(data)[:6]


def _line_number(text: str) -> int:
    digits = text.removeprefix("L")
    return int(digits) if digits.isdecimal() and len(digits) < 10 else 0


def _parse_cite(cite: str) -> tuple[str, int, int]:
    """Return the path, and the first and last line or zeros. A symbol cites its whole file."""
    folder, slash, name = cite.rpartition("/")
    file = name.partition(":")[0].partition("#")[0]
    first, _, last = name[len(file) + 1 :].partition(":")[0].partition("-")
    start, end = sorted((_line_number(first), _line_number(last or first)))
    return folder + slash + file, start, end


def path_of(cite: str) -> str:
    return _parse_cite(cite)[0]


def _normalize(data: bytes) -> bytes:
    """Normalize the encoding, the line endings and trailing whitespace."""
    try:
        text = text_files.decode(data)[0].encode("utf-8", "surrogateescape")
    except ValueError:
        return data
    return b"\n".join([line.rstrip() for line in text.splitlines()]).rstrip() + b"\n"


class CitedFiles:
    """A snapshot of the cited files. Each is read at most once."""

    def __init__(self, repo: Repo, is_own_edit: Callable[[str], bool] | None = None) -> None:
        """A change to a file for which `is_own_edit` is true makes no entry stale."""
        self._repo = repo
        self._is_own_edit = is_own_edit
        self._cache: dict[str, bytes | bool] = {}
        self._bytes_left = _MAX_TOTAL_BYTES

    def _load(self, path: str) -> bytes | bool:
        if ".." in path.split("/") or "\\" in path or path[1:2] == ":" or path[:1] in ("", "/"):
            return False
        inside = self._repo.relative(self._repo.path(path))
        if not inside:
            return False
        real = self._repo.path(inside)
        status = os.stat(real)
        # Hashes are committed, so one of a secret file would allow guessing passwords offline.
        private = any(part == ".git" or part[:4] == ".env" for part in inside.lower().split("/"))
        if private or not stat.S_ISREG(status.st_mode):
            return True
        if status.st_size > min(MAX_BYTES, self._bytes_left):
            return True
        self._bytes_left -= status.st_size
        with open(real, "rb") as file:
            return _normalize(file.read(MAX_BYTES))

    def _content(self, path: str) -> bytes | bool:
        """Return the file's text or, if that is not to be hashed, whether the path exists."""
        if path not in self._cache:
            try:
                self._cache[path] = self._load(path)
            except (OSError, ValueError) as error:
                self._cache[path] = isinstance(error, PermissionError)
        return self._cache[path]

    def _resolve(self, cite: str) -> tuple[str, int, int]:
        """Parse a citation, allowing for a file that has `#` or `:` in its name."""
        parts = _parse_cite(cite)
        return parts if parts[0] == cite or self._content(cite) is False else (cite, 0, 0)

    def checksum(self, cite: str) -> str:
        path, first, last = self._resolve(cite)
        content = False if "://" in cite else self._content(path)
        if isinstance(content, bool):
            return _PRESENT if content else ""
        lines = b"\n".join(content.split(b"\n")[first - 1 : last]).strip(b"\n") if first else b""
        return f"{_hash(lines)}.{len(lines)}" if lines else _hash(content)

    def _contains_lines(self, content: bytes, wanted: str, length: int) -> bool:
        """Whether any run of whole lines has this hash and length."""
        start = 0
        while start + length < len(content):
            if content[start + length] == ord("\n"):
                self._bytes_left -= length
                if self._bytes_left < 0 or _hash(content[start : start + length]) == wanted:
                    return True
            start = content.find(b"\n", start) + 1 or len(content)
        return False

    def _describe_change(self, cite: str, stored: str) -> str | None:
        path = self._resolve(cite)[0]
        content = self._content(path)
        if content is False:
            return f"{path} is gone"
        if content is True or stored == _PRESENT:
            return None
        wanted, _, length = stored.partition(".")
        if not length:
            same = _hash(content) == wanted
        else:  # The cited lines may have moved within the file.
            size = _line_number(length)
            same = self.checksum(cite) == stored or self._contains_lines(content, wanted, size)
        return None if same else f"{cite} has changed"

    def changes(self, fields: dict[str, str]) -> dict[str, str]:
        """Map the path of each cited file that has changed to a description of the change."""
        cites, sums = metadata.cites_of(fields), fields.get("sum", "").split(",")
        if len(cites) != len(sums):
            return {}  # Someone edited the list by hand, so the two no longer pair up.
        pairs = [(cite, stored) for cite, stored in zip(cites, sums, strict=True) if stored]
        reasons = {cite: self._describe_change(cite, stored) for cite, stored in pairs}
        changed = {self._resolve(cite)[0]: reason for cite, reason in reasons.items() if reason}
        is_own = self._is_own_edit
        return {path: reason for path, reason in changed.items() if not (is_own and is_own(path))}

    def stale_reason(self, fields: dict[str, str]) -> str | None:
        reasons = list(self.changes(fields).values())
        more = f", and {len(reasons) - 2} more" if len(reasons) > 2 else ""
        return ", ".join(reasons[:2]) + more or None

    def cites_field(self, cites: list[str]) -> dict[str, str]:
        """Validate a caller's citations, and encode them as the `cites` field of a comment."""
        encoded = []
        for cite in cites:
            path = cite.strip().replace("\\", "/")
            if path.startswith(("http://", "https://")):
                encoded.append(metadata.encode(path))
                continue
            inside = self._repo.relative(path) if os.path.isabs(path) else path
            parts = [part for part in (inside or "").split("/") if part not in ("", ".")]
            if not parts or ".." in parts:
                raise Refusal(
                    f"'{one_line(cite, 80)}' is not a file of this repository. "
                    "Cite paths from its root, such as src/app.py or src/app.py:10-20."
                )
            encoded.append(metadata.encode("/".join(parts)))
        return {"cites": ",".join(dict.fromkeys(encoded))} if encoded else {}

    def with_checksums(self, fields: dict[str, str]) -> dict[str, str]:
        """Return an entry's fields with checksums of the cited files as they are now."""
        sums = [self.checksum(cite) for cite in metadata.cites_of(fields)]
        if any(sums):
            return {**fields, "sum": ",".join(sums)}
        return {name: value for name, value in fields.items() if name != "sum"}


def stale_reason(repo: Repo, fields: dict[str, str]) -> str | None:
    """Return why an entry with these fields is stale, such as `src/a.py has changed`."""
    return CitedFiles(repo).stale_reason(fields)
