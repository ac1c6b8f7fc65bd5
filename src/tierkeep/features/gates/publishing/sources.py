"""The sources that a page declares or links to, and their tiers."""

from __future__ import annotations

import posixpath
import re
from typing import Any
from urllib.parse import unquote, urlsplit

from tierkeep.features.gates.publishing.links import Site, is_web
from tierkeep.features.gates.publishing.pages import Page
from tierkeep.policy.compiled import CitedSource, PublishingSection
from tierkeep.policy.model import matches_patterns

NEEDS_APPROVAL = 4
_NAMING = ("url", "path", "name", "title")


def _address(text: str) -> tuple[str, str]:
    try:
        parts = urlsplit(text if is_web(text) else f"//{text}")
        path = posixpath.normpath("/" + unquote(parts.path).lstrip("/")).rstrip("/")
        return (parts.hostname or "").strip("*."), f"{path.lower()}/"
    except ValueError:
        return "", ""


def _matches(entry: CitedSource, source: str, path: str | None) -> bool:
    if entry["paths"]:
        return bool(path) and any(
            matches_patterns(entry["paths"], f"{path}{e}", True) for e in ("", "/")
        )
    if entry["name"].casefold().split() == source.casefold().split():
        return True
    (host, below), (listed, folder) = _address(source), _address(entry["name"])
    return bool(listed) and f".{host}".endswith(f".{listed}") and below.startswith(folder)


def _listed(part: PublishingSection, source: str, path: str | None) -> int | None:
    """The longest entry decides, so that a public corner of a private host can be named."""
    found = [(len(e["name"]), e["tier"]) for e in part["sources"] if _matches(e, source, path)]
    return max(found)[1] if found else None


def _declared(part: PublishingSection, site: Site, name: str, given: Any) -> tuple[str, int]:
    """A page may rank a source lower than the policy does, and never higher."""
    fields = given if isinstance(given, dict) else {"name": given}
    labels = [one.strip() for key in _NAMING if isinstance(one := fields.get(key), str)]
    claimed = fields.get("tier")
    if not any(labels) or not (claimed is None or (type(claimed) is int and 1 <= claimed <= 5)):
        raise ValueError("a source must be text, or a `name` or `url` with a `tier` from 1 to 5")
    tiers = [claimed]
    for label in labels:
        paths = (posixpath.normpath(label.lstrip("/")), *site.candidates(name, label)[:1])
        listed = [tier for path in paths if (tier := _listed(part, label, path))]
        tiers += listed or [part["unlisted_tier"]] * is_web(label)
    if not any(tiers):
        raise ValueError(
            f"the source `{labels[0]}` has no tier; declare it as {{name: ..., tier: N}}, "
            "from 1 for an official public source to 5 for a confidential one"
        )
    return labels[0], max(filter(None, tiers))


def classify(
    part: PublishingSection, site: Site, name: str, page: Page
) -> tuple[dict[str, int], list[str]]:
    """Each source with its tier, and what is wrong with those that are declared."""
    found: dict[str, int] = {}
    faults = [page.fault] if page.fault else []
    for _, link in (*page.links, *page.mentions):
        path = site.target(name, link)
        source = path or re.sub(r"#.*", "", link)
        if is_web(link):
            found[source] = _listed(part, source, None) or part["unlisted_tier"]
        elif path and path != name and (tier := _listed(part, "", path)):
            found[source] = tier
    for given in page.declared:
        try:
            source, tier = _declared(part, site, name, given)
            found[source] = max(tier, found.get(source, 0))
        except ValueError as error:
            faults.append(str(error))
    return found, faults
