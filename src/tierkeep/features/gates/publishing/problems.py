"""All that is wrong with some public files."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from tierkeep.features.gates.publishing import links, pages, sources
from tierkeep.features.gates.publishing.links import Site
from tierkeep.features.gates.publishing.pages import Page
from tierkeep.policy.compiled import PublishingSection
from tierkeep.workspace.text import credentials
from tierkeep.workspace.text.sanitizer import one_line

# Of one kind in one file.
_MOST = 20


class Problem(NamedTuple):
    """Line 0 is the file as a whole."""

    path: str
    line: int
    kind: str
    what: str

    def __str__(self) -> str:
        return one_line(f"{self.path}{f':{self.line}' * bool(self.line)}: {self.what}", 500)


def _broken(site: Site, name: str, found: Iterable[tuple[int, str]]) -> Found:
    for line, link in found:
        if fault := site.link_problem(name, link):
            yield line, f"the link `{link}` {fault}"


def file_problems(part: PublishingSection, site: Site, name: str) -> Iterator[Problem]:
    data = site.read(name)
    text, is_page = links.decode_text(data), name.lower().endswith(pages.MARKDOWN + pages.HTML)
    if is_page and (text is None or len(data) > links.MAX_BYTES):
        cause = f"a page must be text of at most {links.MAX_BYTES:,} bytes"
        yield Problem(name, 0, "unreadable", cause)
        return
    page = site.page(name)
    for kind, found in {
        "placeholder": placeholders(page, part["placeholders"]),
        "banned": banned(name, text or "", page, part["banned"]),
        "secret": secrets(data.decode("latin-1") if text is None else text),
        "link": _broken(site, name, page.links),
        "source": ((0, fault) for fault in sources.classify(part, site, name, page)[1]),
    }.items():
        yield from (Problem(name, line, kind, what) for line, what in islice(found, _MOST))


def inbound_link_problems(site: Site, name: str, changed: Collection[str]) -> Iterator[Problem]:
    """Of a page that stays as it is, only what a change to other files breaks."""
    touched = {n[:at] for n in changed for at, sign in enumerate(f"{n}/") if sign == "/"}
    into = [
        (line, link)
        for line, link in site.page(name).links
        if touched.intersection(site.candidates(name, link))
    ]
    return (Problem(name, line, "link", what) for line, what in _broken(site, name, into))


def web_link_problems(
    part: PublishingSection, site: Site, names: Iterable[str]
) -> Iterator[Problem]:
    from tierkeep.features.gates.publishing import web

    found = [
        (name, line, link.partition("#")[0])
        for name in names
        for line, link in (*site.page(name).links, *site.page(name).mentions)
        if links.is_web(link)
    ]
    faults = web.check_urls((url for _, _, url in found), part["private_hosts"])
    for name, line, url in found:
        if faults[url]:
            yield Problem(name, line, "web-link", f"the link `{url}` {faults[url]}")


Found = Iterator[tuple[int, str]]
# On a line, this says that what looks like a credential is a test's or an example's.
_HARMLESS = "tierkeep:not-a-secret"
_MARK = r"(?:TODO|FIXME|TBD|TBC|TKTK|XXX+|PLACEHOLDER|CHANGEME)"
_PLACEHOLDER = re.compile(
    "|".join(
        (
            # A marker as a label, in brackets or in a value's place. "A TODO list" is prose.
            rf"\b{_MARK}(?::|\(\w{{0,40}}\))|[\[(<{{] ?{_MARK}\b",
            rf"(?:^|: )[ \t]{{0,20}}[\"']?{_MARK}\b(?! (?:lists?|apps?|items?|comments?|notes?)\b)",
            r"\b(?:TBD|TKTK|CHANGEME|REPLACE_?ME)\b|\$X{2,}\b|\bX{2,}%|\b20XX\b",
            r"(?i:\blorem\s+ipsum\b|^ {0,20}(?:todo|fixme):)",
            r"(?i:[\[<](?:insert|your)[ _-][\w '-]{1,60}[\]>]|\[[\w ]{1,40} (?:goes )?here\])",
            r"(?i:\[(?:placeholder|citation needed|todo|tbd|(?:company|client|product) name)\])",
            r"(?<!\$)\{\{ ?(?!content\b)[A-Za-z_][\w ]{0,40}\}\}",
            r"\b(?:YOUR|INSERT)_[A-Z_]{1,40}_HERE\b",
        )
    ),
    re.M,
)
_UNSEEN = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")


def _even(text: str) -> str:
    return _UNSEEN.sub("", unicodedata.normalize("NFKC", text)).replace("’", "'")


def _phrase(text: str) -> re.Pattern[str]:
    """As whole words, in any case, however they are spaced or joined."""
    words = re.split(r"[\s_-]+", _even(text).strip())
    edge = r"[^\W_\u0e00-\u0eff\u2e80-\ud7ff]"  # but for scripts that have no spaces
    opening = f"(?<!{edge})" * bool(re.match(edge, words[0]))
    closing = f"(?!{edge})" * bool(re.match(edge, words[-1][-1:]))
    return re.compile(opening + r"[\s_-]{0,40}".join(map(re.escape, words)) + closing, re.I)


def _hits(shape: re.Pattern[str], pieces: Sequence[tuple[int, str]]) -> Found:
    for line, text in pieces:
        at = 0
        for found in shape.finditer(text):
            line, at = line + text.count("\n", at, found.start()), found.start()
            yield line, found[0].strip(" \t:\"'")


def placeholders(page: Page, own: Sequence[str]) -> Found:
    prose = [(line, _even(text)) for line, text in page.prose if text]
    for shape in (_PLACEHOLDER, *map(_phrase, own)):
        yield from ((line, f"the placeholder `{words}`") for line, words in _hits(shape, prose))


def banned(name: str, text: str, page: Page, names: Sequence[str]) -> Found:
    """In the source, code and file name included, and in what markup makes of it."""
    pieces = [(line, _even(one)) for line, one in [(0, name), (1, text), *page.prose] if names]
    for one in names:
        yield from ((line, f"the banned name `{one}`") for line, _ in _hits(_phrase(one), pieces))


def secrets(text: str) -> Found:
    lines = ["" if _HARMLESS in line else line for line in text.split("\n")]
    while found := credentials.find(text := "\n".join(lines)):
        index = text.count("\n", 0, found[1])
        yield index + 1, found[0]
        lines[index] = ""
