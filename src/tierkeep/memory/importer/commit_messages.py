"""What commit messages say: which changes stay reverted and why, and which commits are fixes."""

from __future__ import annotations

import re
from dataclasses import dataclass

from tierkeep.memory.importer.git_log import Commit

_TAGS = r"(?:\[[^\]]*\]:? ?|[A-Z][A-Z0-9]+-\d+:? )*"
_SCOPE = r"(?:\([^)]*\))?!?"
_PULL_NUMBER = re.compile(r" \([#!]\d+\)\Z")
_VERB = rf"{_TAGS}(?P<verb>(?i:revert|re-?apply|re-?land))"
# These wrap another subject, and may nest.
_WRAPPERS = (
    re.compile(rf'(?:\w+{_SCOPE}: )?{_VERB}(?:{_SCOPE}:)? "(?P<inner>.+)"(?P<remark>[^"]*)'),
    re.compile(rf"{_VERB}{_SCOPE}: (?P<inner>.+)(?P<remark>)"),
)
_PLAIN_REVERT = re.compile(rf"{_VERB} (?P<inner>.+)(?P<remark>)")
_REVERTS_COMMIT = re.compile(r"This reverts commit\s+([0-9a-f]{7,64})\b")
_REFS = re.compile(r"^Refs: ([0-9a-f]{7,64})\b", re.MULTILINE)
_MERGE = re.compile(r"(Merge pull request #\d+) from [^/ ]+/(\S+)|(Merge branch '[^']+').*")

_BOILERPLATE = re.compile(
    r"""
      This\ reverts\ (?:commit\s+[0-9a-f]{7,64}(?:\s\(.*,\ [\d-]{10}\))?|merge\ request\ \S+)
        (?:,\s+reversing\s+changes\s+made\s+to\s+[0-9a-f]+)?[.,]?
    | \(cherry\ picked\ from\ commit\ \w+\)
    | ^(?:Reverts|See\ merge\ request|Fixes|Closes|Resolves):?\ \S*[\#!]\d+\.?$
    | ^(?:\*\ )?Revert\ ".*
    | ^Original\ (?:change's\ description|commit\ message):(?s:.*)
    | ^Conflicts:(?:\n+[ \t]+.*)+
    | ^(?:\#+(?:\s.*)?|>.*|[-*]\ \[[ xX]\].*|-{3,})$    # headings, quotations, checklists, rules
    | \*{3}\ SAY\ WHY\ WE\ ARE\ REVERTING.*            # left by git revert --reference
    | <!--(?s:.*?)(?:-->|\Z)
    | ^(?i:reason(?:[ -]for[ -]revert)?|revert[ -]reason):\s*(?:<INSERT\ REASONING\ HERE>)?
    """,
    re.VERBOSE | re.MULTILINE,
)
# Prose has this shape too, as in "Problem: it leaks", so a key of one word must be a known one.
_TRAILER = re.compile(
    r"(?:[a-z]+(?:-[a-z]+)*-(?:by|to|with|id|on)|cc|refs?|bug|test|issue|ticket|link|fixes|closes"
    r"|resolves|author|reviewers?|subscribers|differential revision): .*"
    r"|[a-z]+(?:-[a-z]+)+: \S+|(?:TBR|BUG|R)=.*|/?cc @.*",
    re.IGNORECASE,
)

_FIX = re.compile(
    rf"{_TAGS}(?:[\w./-]+{_SCOPE}: )?\W*(?i:(?:bug ?|hot)?fix(?:e[sd]|ing)?\b(?!-)|bug:)"
)
_NOT_A_BUG = re.compile(
    rf"""
      ^(?:docs?|tests?|style|chore|ci|build){_SCOPE}:
    | \((?:docs?|tests?|style|format|ci|deps)\)!?:
    | \b(?:typos?|spelling|grammar|lint(?:er|ing|s)?|fmt|gofmt|rustfmt|flake8|pylint|ruff|mypy
        |eslint|prettier|clippy|rubocop|docstrings?|merge\ conflicts?)\b
    # These words name real bugs too, as in "fix the date format", unless they stand alone.
    | \bfix\w*:?\ (?:the\ |some\ |code\ )*
        (?:format(?:ting)?|style|whitespace|indentation|comments?|docs?|tests?|warnings?|ci)
        (?:\W*$|\ (?:in|of|for|and|errors?|issues?)\b|\ \()
    """,
    re.VERBOSE | re.IGNORECASE,
)


@dataclass(frozen=True)
class Change:
    """What a commit is about, and whether it takes that out. `remark` is the subject's reason."""

    title: str
    is_revert: bool = False
    remark: str = ""


@dataclass(frozen=True)
class Revert:
    commit: Commit
    title: str
    reason: str


def _title(subject: str, body: str = "") -> str:
    """A merge's subject names the owner of a fork, and its body may have a better title."""
    if merge := _MERGE.fullmatch(subject):
        subject = body.strip().partition("\n")[0]
        if not subject or subject[0] in "#*" or subject.endswith(":") or _TRAILER.match(subject):
            return merge[3] or f"{merge[1]} from {merge[2]}"
    return _PULL_NUMBER.sub("", subject)


def _unwrap(title: str) -> Change:
    """Read a subject such as `Revert "Revert "Add a cache""`, which puts the cache back."""
    is_revert, remark = False, ""
    while found := next(filter(None, (shape.fullmatch(title) for shape in _WRAPPERS)), None):
        is_revert ^= found["verb"].lower() == "revert"
        title, remark = _title(found["inner"]), remark or found["remark"]
    return Change(title, is_revert, remark)


def _reverted_ids(commit: Commit) -> list[str]:
    refs = _REFS.findall(commit.body) if commit.subject.lower().startswith("revert") else []
    return _REVERTS_COMMIT.findall(commit.body) or refs


def _change(commit: Commit, earlier: dict[str, Change]) -> Change:
    own, ids = _unwrap(_title(commit.subject, commit.body)), _reverted_ids(commit)
    if ids and (plain := _PLAIN_REVERT.fullmatch(own.title)) and not own.is_revert:
        own = Change(plain["inner"], plain["verb"].lower() == "revert")
    # A squashed branch lists reverts of its own commits too, but those are not in the history.
    targets = [earlier[one[:7]] for one in ids if one[:7] in earlier]
    if not targets:
        return own
    target = next((one for one in targets if one.title == own.title), targets[0])
    # A subject that neither quotes nor repeats the reverted one is the author's own words.
    repeats = own.title.lower() in target.title.lower() or (own.is_revert and '"' in commit.subject)
    return Change(target.title, not target.is_revert, own.remark if repeats else own.title)


def _reason(remark: str, body: str) -> str:
    lines = [line.strip() for line in _BOILERPLATE.sub("", body).split("\n")]
    prose = " ".join(line for line in lines if not _TRAILER.fullmatch(line))
    remark = _BOILERPLATE.sub("", remark)
    parts = [part.lstrip(" .,:;-").rstrip() for part in (remark.rstrip(". "), prose)]
    return ". ".join(" ".join(part.split()) for part in parts if re.search(r"\w", part))


def standing_reverts(commits: list[Commit]) -> list[Revert]:
    """Return the reverts whose change has not come back. Both lists are newest first."""
    changes: dict[str, Change] = {}
    standing: dict[str, dict[str, Revert]] = {}
    for commit in reversed(commits):
        change = changes[commit.id[:7]] = _change(commit, changes)
        if not change.is_revert:
            standing.pop(change.title, None)
            continue
        # A pull request's merge repeats its revert, with the same reason or with none.
        reason = _reason(change.remark, commit.body)
        by_reason = standing.setdefault(change.title, {})
        if reason or not by_reason:
            by_reason.pop("", None)
            by_reason.setdefault(reason, Revert(commit, change.title, reason))
    found = {one.commit.id: one for group in standing.values() for one in group.values()}
    return [found[commit.id] for commit in _not_reverted(commits) if commit.id in found]


def _not_reverted(commits: list[Commit]) -> list[Commit]:
    reverted = {one[:7] for commit in commits for one in _reverted_ids(commit)}
    return [commit for commit in commits if commit.id[:7] not in reverted]


def fixes(commits: list[Commit]) -> list[Commit]:
    """Return the commits that fix a bug. A merge would count its branch's fixes again."""
    return [
        commit
        for commit in _not_reverted(commits)
        if len(commit.parents) == 1
        and _FIX.match(commit.subject)
        and not _NOT_A_BUG.search(commit.subject)
        and not _unwrap(commit.subject).is_revert
    ]
