"""Finds what keeps a file from being published: forbidden text, broken links and bad sources."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from tierkeep.features.gates.publishing import links, pages, sources, web
from tierkeep.features.gates.publishing.links import Site
from tierkeep.features.gates.publishing.pages import Page
from tierkeep.git.commit_checks import HARMLESS
from tierkeep.policy.compiled import PublishingSection
from tierkeep.workspace.text import credentials
from tierkeep.workspace.text.sanitizer import one_line

# At most this many problems of one kind are reported for one file.
_MAX_PER_KIND = 20
# Each finding's line number and description.
LineFindings = Iterator[tuple[int, str]]
_TODO = r"(?:TODO|FIXME|TBD|TBC|TKTK|XXX+|PLACEHOLDER|CHANGEME)"
_PROMISED = "expanded|written|added|completed|continued|determined|confirmed|announced|filled in"
_PROMISE = rf"(?:to be (?:{_PROMISED})(?: later| soon)?|under construction)(?= *(?:$|[.…!)\]|*_]))"
_PARTS = "section|page|chapter|guide|site|details|docs|documentation|content|examples|more|this"
_PLACEHOLDER = re.compile(
    "|".join(
        (
            # A marker as a label, in brackets or in a value's place. "A TODO list" is prose.
            rf"\b{_TODO}(?::|\(\w{{0,40}}\))|[\[(<{{] ?{_TODO}\b",
            rf"(?:^|: )[ \t]{{0,20}}[\"']?{_TODO}\b(?! (?:lists?|apps?|items?|comments?|notes?)\b)",
            r"\b(?:TBD|TKTK|CHANGEME|REPLACE_?ME)\b|\$X{2,}\b|\bX{2,}%|\b20XX\b",
            r"(?i:\blorem\s+ipsum\b|^ {0,20}(?:todo|fixme):)",
            r"(?i:[\[<](?:insert|your)[ _-][\w '-]{1,60}[\]>]|\[[\w ]{1,40} (?:goes )?here\])",
            r"(?i:\[(?:placeholder|citation needed|todo|tbd|(?:company|client|product) name)\])",
            r"(?<!\$)\{\{ ?(?!content\b)[A-Za-z_][\w ]{0,40}\}\}",
            r"\b(?:YOUR|INSERT)_[A-Z_]{1,40}_HERE\b",
            # A promise of text in the place of text. "This needs to be expanded" is prose.
            r"(?i:(?<![a-z])coming\s+soon(?![a-z])|\bmore\s+to\s+(?:come|follow)\b)",
            rf"(?i:(?:[(\[:|—]|\b(?:{_PARTS})(?: is| are)?(?: still)?) ?{_PROMISE})",
            rf"\b(?=[TU])(?i:{_PROMISE})",
        )
    ),
    re.M,
)
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")


class PageProblem(NamedTuple):
    """Line 0 is the file as a whole."""

    path: str
    line: int
    kind: str
    what: str

    def __str__(self) -> str:
        where = f"{self.path}:{self.line}" if self.line else self.path
        return one_line(f"{where}: {self.what}", 500)


def _normalize(text: str) -> str:
    return _INVISIBLE.sub("", unicodedata.normalize("NFKC", text)).replace("’", "'")


def _phrase_regex(text: str) -> re.Pattern[str]:
    """Match a phrase as whole words, in any case, however they are spaced or joined."""
    words = re.split(r"[\s_-]+", _normalize(text).strip())
    letter = r"[^\W_\u0e00-\u0eff\u2e80-\ud7ff]"  # except in scripts that have no spaces
    opening = f"(?<!{letter})" if re.match(letter, words[0]) else ""
    closing = f"(?!{letter})" if re.match(letter, words[-1][-1:]) else ""
    return re.compile(opening + r"[\s_-]{0,40}".join(map(re.escape, words)) + closing, re.I)


def _matches(regex: re.Pattern[str], pieces: Sequence[tuple[int, str]]) -> LineFindings:
    for line, text in pieces:
        at = 0
        for found in regex.finditer(text):
            line, at = line + text.count("\n", at, found.start()), found.start()
            yield line, found[0].strip(" \t:\"'")


def _placeholders(page: Page, custom: Sequence[str]) -> LineFindings:
    prose = [(line, _normalize(text)) for line, text in page.prose if text]
    for regex in (_PLACEHOLDER, *map(_phrase_regex, custom)):
        yield from ((line, f"the placeholder `{words}`") for line, words in _matches(regex, prose))


def _banned_names(name: str, text: str, page: Page, banned: Sequence[str]) -> LineFindings:
    """Search the file's name, its source with any code, and the prose that its markup gives."""
    if not banned:
        return
    pieces = [(line, _normalize(piece)) for line, piece in [(0, name), (1, text), *page.prose]]
    for phrase in banned:
        for line, _ in _matches(_phrase_regex(phrase), pieces):
            yield line, f"the banned name `{phrase}`"


def _secrets(text: str) -> LineFindings:
    lines = ["" if HARMLESS in line else line for line in text.split("\n")]
    while found := credentials.find(text := "\n".join(lines)):
        index = text.count("\n", 0, found[1])
        yield index + 1, found[0]
        lines[index] = ""


def _broken_links(site: Site, name: str, found: Iterable[tuple[int, str]]) -> LineFindings:
    for line, link in found:
        if error := site.link_problem(name, link):
            yield line, f"the link `{link}` {error}"


def file_problems(section: PublishingSection, site: Site, name: str) -> Iterator[PageProblem]:
    data = site.read(name)
    text = links.decode_text(data)
    if pages.is_page(name) and (text is None or len(data) > links.MAX_BYTES):
        cause = f"a page must be text of at most {links.MAX_BYTES:,} bytes"
        yield PageProblem(name, 0, "unreadable", cause)
        return
    page = site.page(name)
    for kind, found in {
        "placeholder": _placeholders(page, section["placeholders"]),
        "banned": _banned_names(name, text or "", page, section["banned"]),
        "secret": _secrets(data.decode("latin-1") if text is None else text),
        "link": _broken_links(site, name, page.links),
        "source": ((0, error) for error in sources.classify(section, site, name, page)[1]),
    }.items():
        for line, what in islice(found, _MAX_PER_KIND):
            yield PageProblem(name, line, kind, what)


def inbound_link_problems(site: Site, name: str, changed: Collection[str]) -> Iterator[PageProblem]:
    """Find the links in an unchanged page that a change to other files breaks."""
    touched = {n[:at] for n in changed for at, char in enumerate(f"{n}/") if char == "/"}
    into = [
        (line, link)
        for line, link in site.page(name).links
        if touched.intersection(site.candidates(name, link))
    ]
    return (PageProblem(name, line, "link", what) for line, what in _broken_links(site, name, into))


def web_link_problems(
    section: PublishingSection, site: Site, names: Iterable[str]
) -> Iterator[PageProblem]:

    found = [
        (name, line, link.partition("#")[0])
        for name in names
        for line, link in (*site.page(name).links, *site.page(name).mentions)
        if links.is_web(link)
    ]
    errors = web.check_urls((url for _, _, url in found), section["private_hosts"])
    for name, line, url in found:
        if errors[url]:
            yield PageProblem(name, line, "web-link", f"the link `{url}` {errors[url]}")
