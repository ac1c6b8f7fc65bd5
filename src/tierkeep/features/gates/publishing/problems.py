"""All that is wrong with some public files."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from tierkeep.features.gates.publishing import forbidden_text, links, pages, sources
from tierkeep.features.gates.publishing.links import Site
from tierkeep.policy.compiled import PublishingSection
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


def _broken(site: Site, name: str, found: Iterable[tuple[int, str]]) -> forbidden_text.Found:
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
        "placeholder": forbidden_text.placeholders(page, part["placeholders"]),
        "banned": forbidden_text.banned(name, text or "", page, part["banned"]),
        "secret": forbidden_text.secrets(data.decode("latin-1") if text is None else text),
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
