"""The sources that a page declares or links to, and their tiers."""

from __future__ import annotations

import posixpath
import re
from urllib.parse import unquote, urlsplit

from tierkeep.features.gates.publishing.links import Site, is_web
from tierkeep.features.gates.publishing.pages import Page
from tierkeep.policy.compiled import CitedSource, PublishingSection
from tierkeep.policy.model import matches_patterns

NEEDS_APPROVAL = 4
_LABEL_KEYS = ("url", "path", "name", "title")


def _host_and_path(text: str) -> tuple[str, str]:
    try:
        parts = urlsplit(text if is_web(text) else f"//{text}")
        path = posixpath.normpath("/" + unquote(parts.path).lstrip("/")).rstrip("/")
        return (parts.hostname or "").strip("*."), f"{path.lower()}/"
    except ValueError:
        return "", ""


def _matches(entry: CitedSource, source: str, path: str | None) -> bool:
    if entry["paths"]:
        forms = (path, f"{path}/") if path else ()
        return any(matches_patterns(entry["paths"], form, True) for form in forms)
    if entry["name"].casefold().split() == source.casefold().split():
        return True
    (host, below), (listed, folder) = _host_and_path(source), _host_and_path(entry["name"])
    return bool(listed) and f".{host}".endswith(f".{listed}") and below.startswith(folder)


def _listed_tier(section: PublishingSection, source: str, path: str | None) -> int | None:
    """The longest matching entry wins, so a public part of a private host can be listed."""
    found = [(len(e["name"]), e["tier"]) for e in section["sources"] if _matches(e, source, path)]
    return max(found)[1] if found else None


def _declared(section: PublishingSection, site: Site, name: str, given: object) -> tuple[str, int]:
    """Return a source's label and tier. A page may make a source more restricted, never less."""
    fields = given if isinstance(given, dict) else {"name": given}
    labels = [one.strip() for key in _LABEL_KEYS if isinstance(one := fields.get(key), str)]
    claimed = fields.get("tier")
    if not any(labels) or not (claimed is None or (type(claimed) is int and 1 <= claimed <= 5)):
        raise ValueError("a source must be text, or a `name` or `url` with a `tier` from 1 to 5")
    tiers = [claimed]
    for label in labels:
        paths = (posixpath.normpath(label.lstrip("/")), *site.candidates(name, label)[:1])
        listed = [tier for path in paths if (tier := _listed_tier(section, label, path))]
        tiers += listed
        if not listed and is_web(label):
            tiers.append(section["unlisted_tier"])
    if not any(tiers):
        raise ValueError(
            f"the source `{labels[0]}` has no tier; declare it as {{name: ..., tier: N}}, "
            "from 1 for an official public source to 5 for a confidential one"
        )
    return labels[0], max(filter(None, tiers))


def classify(
    section: PublishingSection, site: Site, name: str, page: Page
) -> tuple[dict[str, int], list[str]]:
    """Return each source with its tier, and the errors in the page's declared sources."""
    found: dict[str, int] = {}
    errors = [page.error] if page.error else []
    for _, link in (*page.links, *page.mentions):
        path = site.target(name, link)
        source = path or re.sub(r"#.*", "", link)
        if is_web(link):
            found[source] = _listed_tier(section, source, None) or section["unlisted_tier"]
        elif path and path != name and (tier := _listed_tier(section, "", path)):
            found[source] = tier
    for given in page.declared:
        try:
            source, tier = _declared(section, site, name, given)
            found[source] = max(tier, found.get(source, 0))
        except ValueError as error:
            errors.append(str(error))
    return found, errors
