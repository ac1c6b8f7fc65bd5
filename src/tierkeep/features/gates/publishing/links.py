"""Resolves a page's links among the files that would be committed."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterable
from urllib.parse import unquote

from tierkeep.features.gates.publishing import pages
from tierkeep.workspace import text_files

MAX_BYTES = 2_000_000
_ABSOLUTE = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:|//")
_LOCAL_FILE = re.compile(r"file:|[A-Za-z]:(/|\\|%5C)", re.I)
# What site generators serve for a link that names no file.
_IMPLIED_SUFFIXES = (".md", ".html", ".mdx", "/index.md", "/index.html", "/README.md")


def is_web(link: str) -> bool:
    return link.lower().startswith(("http://", "https://", "//"))


def decode_text(data: bytes) -> str | None:
    try:
        text = text_files.repair_stray_bytes(text_files.decode(data)[0])
    except ValueError:
        return None
    return text.replace("\r\n", "\n").replace("\r", "\n")


class Site:
    """The files that would be committed. `root` is the folder that a leading slash stands for."""

    def __init__(self, names: Iterable[str], read: Callable[[str], bytes], root: str) -> None:
        self.names, self.read, self.root = set(names), read, root
        self._folders = {n[:at] for n in self.names for at, char in enumerate(n) if char == "/"}
        self._pages: dict[str, pages.Page] = {}

    def page(self, name: str) -> pages.Page:
        if name not in self._pages:
            data = self.read(name)
            text = decode_text(data) if len(data) <= MAX_BYTES else None
            self._pages[name] = pages.read(name, text or "")
        return self._pages[name]

    def candidates(self, name: str, link: str) -> list[str]:
        """Return the paths that a link in the file `name` may mean. An external link has none."""
        path = unquote(link.partition("#")[0].partition("?")[0])
        if _ABSOLUTE.match(link) or re.search(r"\{[{%]", path):  # a generator fills those in
            return []
        if not path:
            return [name]
        start = self.root if path.startswith("/") else posixpath.dirname(name)
        path = posixpath.normpath(posixpath.join(start, path.lstrip("/")))
        stem = path.removesuffix(".html")
        return [path, *(posixpath.normpath(stem + ending) for ending in _IMPLIED_SUFFIXES)]

    def target(self, name: str, link: str) -> str | None:
        candidates = self.candidates(name, link)
        file = next((path for path in candidates if path in self.names), None)
        folders = (path for path in candidates[:1] if path == "." or path in self._folders)
        return file or next(folders, None)

    def link_problem(self, name: str, link: str) -> str | None:
        if not link:
            return "leads nowhere"
        if _LOCAL_FILE.match(link):
            return "leads to one person's disk"
        if not (candidates := self.candidates(name, link)):
            return None
        if (target := self.target(name, link)) is None:
            return f"leads to {candidates[0]}, which is neither committed nor among these paths"
        anchor = unquote(link.partition("#")[2]).removeprefix("user-content-")
        is_page = target in self.names and pages.is_page(target)
        if not is_page or re.fullmatch(r"|top|L\d+(-L\d+)?|[/!:{].*", anchor):
            return None
        known = self.page(target).anchors
        return None if {anchor, anchor.lower()} & known else f"names no heading of {target}"
