"""Parses a Markdown, HTML or text page into its prose, links and anchors, leaving out code."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from html.parser import HTMLParser
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from tierkeep.workspace import front_matter
from tierkeep.workspace.documents import yaml_nodes

MARKDOWN = (".md", ".markdown", ".mdx")
HTML = (".html", ".htm")
_PLAIN_TEXT = (".txt", ".rst", ".adoc")
_URL = re.compile(r"(?:https?://|\bwww\.)[^\s<>\"'`\ufffc]*[^\s<>\"'`.,;:!?)\]*_\ufffc]", re.I)
_CUSTOM_ID = re.compile(r"\{:? ?#([\w:.-]+) ?\}")
_CODE_TAGS = ("pre", "code", "kbd", "samp", "script", "style")
_INLINE_TAGS = ("a", "b", "i", "em", "strong", "span", "u", "mark", "small", "sub", "sup")
# This character replaces a piece of code in the prose.
CODE = "\ufffc"


@dataclass
class Page:
    """Each piece of prose and each link comes with the number of its line."""

    prose: list[tuple[int, str]] = field(default_factory=list)
    links: list[tuple[int, str]] = field(default_factory=list)
    # URLs that appear as plain text, or in a link definition.
    mentions: list[tuple[int, str]] = field(default_factory=list)
    # Declared sources, as their author wrote them: text, or a mapping that may claim a tier.
    declared: list[object] = field(default_factory=list)
    anchors: set[str] = field(default_factory=set)
    error: str = ""


def is_page(name: str) -> bool:
    return name.lower().endswith(MARKDOWN + HTML)


class _HtmlReader(HTMLParser):
    """Adds HTML to a page. `first` is the number of the line on which that HTML starts."""

    def __init__(self, page: Page, first: int) -> None:
        super().__init__()
        self.page, self.first = page, first
        self.in_code = 0
        self._joins = False

    @property
    def line(self) -> int:
        return self.first + self.getpos()[0] - 1

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "code" and not self.in_code:
            self.handle_data(CODE)
        if tag in _CODE_TAGS:
            self.in_code += 1
        self._joins &= tag in (*_INLINE_TAGS, "code")
        if re.fullmatch(r"(your|insert)[-_].*", tag):
            self.page.prose.append((self.line, f"<{tag}>"))
        for name, value in attrs:
            if name in ("href", "src", "poster") and value is not None:
                self.page.links.append((self.line, value.strip()))
            elif value and (name == "id" or (tag, name) == ("a", "name")):
                self.page.anchors.add(value)
            elif value and name in ("alt", "title", "content"):
                self.page.prose.append((self.line, value))
                self._joins = False

    def handle_endtag(self, tag: str) -> None:
        if tag in _CODE_TAGS and self.in_code:
            self.in_code -= 1
        self._joins &= tag in (*_INLINE_TAGS, "code")

    def handle_data(self, data: str) -> None:
        if not self.in_code:
            line, before = self.page.prose.pop() if self._joins else (self.line, "")
            self.page.prose.append((line, before + data))
            self._joins = True

    def handle_comment(self, data: str) -> None:
        self._joins = False
        if found := re.fullmatch(r"source:(.+?)(?:\(tier (\d)\))?", data.strip(), re.I | re.S):
            self.page.declared.append({"name": found[1], "tier": found[2] and int(found[2])})
        self.page.prose.append((self.line, data))


def _add_html(page: Page, first: int, text: str) -> int:
    """Return the number of code tags that the HTML leaves open."""
    parser = _HtmlReader(page, first)
    try:
        parser.feed(text)
        parser.close()
    except AssertionError:  # which older Pythons raise for a broken declaration
        page.prose.append((first, text))
    return parser.in_code


def _add_inline(page: Page, line: int, tokens: list[Token]) -> str:
    first, pieces, in_code = line, [], 0
    for token in tokens:
        if token.type in ("softbreak", "hardbreak"):
            line += 1
            pieces.append("\n")
        elif token.type in ("link_open", "image"):
            page.links.append((line, str(token.attrs.get("href", token.attrs.get("src", "")))))
            page.prose += [(line, token.content), (line, str(token.attrs.get("title", "")))]
            pieces.append("\ufffb" if token.type == "image" else "")
        elif token.type == "html_inline":
            closes = token.content.lower().strip("</>") in _CODE_TAGS and token.content[1] == "/"
            in_code = max(in_code + _add_html(page, line, token.content) - int(closes), 0)
            line += token.content.count("\n")
        elif token.type == "code_inline" or in_code:
            pieces.append(CODE)
        else:
            pieces.append(token.content)
    page.prose.append((first, text := "".join(pieces)))
    return text


def _add_heading(page: Page, tokens: list[Token]) -> None:
    """Add a heading's anchor, derived from its text as GitHub does."""
    text = "".join(token.content for token in tokens if token.type in ("text", "code_inline"))
    stem = re.sub(r"[^\w\- ]", "", _CUSTOM_ID.sub("", text).strip().lower()).replace(" ", "-")
    slug, number = stem, 0
    while slug in page.anchors:
        number += 1
        slug = f"{stem}-{number}"
    page.anchors.add(slug)


def _add_front_matter(page: Page, text: str) -> str:
    """Read the front matter's sources. Return the text with blank lines in its place."""
    header, body = front_matter.split(text, dots=True)
    if not header:
        return text
    try:
        top = yaml_nodes.parse(header)
    except ValueError as error:
        if re.search(r"^sources?\s*:", header, re.M | re.I):
            page.error = f"its sources cannot be read; in the front matter, {error}"
        return text
    if top is None or not isinstance(top.value, dict):
        return text
    for key, given in top.value.items():
        if key.lower() in ("source", "sources") and given is not None:
            page.declared += given if isinstance(given, list) else [given]
    page.prose.append((1, header))
    return body


def _add_markdown(page: Page, text: str) -> None:
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    # A footnote's definition would be read as a link's, and its first word as an address.
    text = re.sub(r"^( {0,3})\[\^", r"\1\\[^", text, flags=re.M)
    defined: dict[str, Any] = {}
    line, previous = 1, ""
    for token in parser.parse(text, defined):
        line = token.map[0] + 1 if token.map else line
        if token.type == "html_block":
            _add_html(page, line, token.content)
        elif token.type == "inline":
            page.anchors.update(_CUSTOM_ID.findall(_add_inline(page, line, token.children or [])))
            if previous == "heading_open":
                _add_heading(page, token.children or [])
        previous = token.type
    page.mentions += [(r["map"][0] + 1, r["href"]) for r in defined.get("references", {}).values()]


def read(name: str, text: str) -> Page:
    """`text` must have plain line feeds. A file of any other type gives an empty Page."""
    page, name = Page(), name.lower()
    if name.endswith(MARKDOWN):
        _add_markdown(page, _add_front_matter(page, text))
    elif name.endswith(HTML):
        _add_html(page, 1, _add_front_matter(page, text))
    elif name.endswith(_PLAIN_TEXT):
        page.prose.append((1, text))
    for first, prose in page.prose:
        for line, words in enumerate(prose.split("\n"), first):
            page.mentions += [(line, re.sub("^www", "//www", url)) for url in _URL.findall(words)]
    return page
