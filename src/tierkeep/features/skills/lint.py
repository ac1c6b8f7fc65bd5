"""Everything that `tierkeep skill lint` finds."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

from tierkeep.audit.model import finding_at
from tierkeep.features.skills import instructed_commands, markdown_passages, triggers
from tierkeep.features.skills.discovery import SkillCatalog
from tierkeep.features.skills.markdown_passages import Passage
from tierkeep.guard.violation import Violation
from tierkeep.policy import agents, definition_checks
from tierkeep.policy.definition_checks import Skill
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import one_line

# What the Agent Skills specification advises: 500 lines, and about 5,000 tokens.
MAX_LINES = 500
MAX_BYTES = 20_000
_MAX_PAGES = 200
_MAX_CHARS_READ = 60_000
# A copy is so many words, in runs of at least so many.
_COPIED, _RUN = 30, 10
# Takes a shell and a command, or no shell and a tool, and gives the policy's denials.
FindDenials = Callable[[str, str], list[Violation]]
# What the Agent Skills specification puts beside SKILL.md. A variable's value is a sample.
_BUNDLED = re.compile(
    r"(?<![^\s`'\"])(?<!=.)(?:\./)?(?:references|scripts|assets)/[\w./-]+\.\w+(?![\w{<*$])"
)
_ONLY_AN_EXAMPLE = re.compile(
    r"\b(?:e\.g|such as|examples?|like|creates?|writes?|saves?|generates?|if|would)\b",
    re.IGNORECASE,
)
_SKILL = re.compile(r"\bthe (?:skill `([a-z0-9-]+)`|`([a-z0-9-]+)` skill\b)", re.IGNORECASE)


@dataclass(frozen=True)
class LintFinding:
    """`skills` names each that it concerns."""

    check: str
    skills: tuple[str, ...]
    path: str
    line: int
    message: str
    fix: str = ""
    status: Literal["note", "problem"] = "problem"


def _lint(
    check: str, skill: Skill, message: str, fix: str, path: str = "", line: int = 0
) -> LintFinding:
    path = path or skill.path
    return LintFinding(
        check, (skill.name,), path, line, finding_at(path, message, line).message, fix
    )


def _check_file(catalog: SkillCatalog, skill: Skill) -> Iterator[LintFinding]:
    yield from (
        LintFinding(kind, (skill.name,), skill.path, 0, message) for kind, message in skill.errors
    )
    if why := catalog.not_loaded.get(skill.path):
        yield _lint("not-loaded", skill, f"is not loaded: {why}.", "")
    by_name_only = skill.fields.get("disable-model-invocation")
    if skill.description and not by_name_only and not triggers.says_when(skill):
        fix = 'Add a sentence such as: Use it when someone says "cut a release".'
        yield _lint(
            "no-trigger", skill, "has a `description` that does not say when to load it.", fix
        )
    lines, size = len(skill.text.splitlines()), len(skill.text.encode())
    if lines > MAX_LINES or size > MAX_BYTES:
        message = (
            f"has {lines:,} lines and {size:,} bytes. The limits are {MAX_LINES} and {MAX_BYTES:,}."
        )
        yield _lint("size", skill, message, "Move detail to references/, and link to it.")


def _pages(repo: Repo, skill: Skill) -> Iterator[tuple[str, list[markdown_passages.Passage]]]:
    """SKILL.md, and the Markdown in references/."""
    yield (
        skill.path,
        markdown_passages.passages(definition_checks.body_of(skill.text)[:_MAX_CHARS_READ]),
    )
    for page in sorted(Path(repo.path(skill.folder), "references").rglob("*.md"))[:_MAX_PAGES]:
        path = page.relative_to(repo.root).as_posix()
        try:
            body = definition_checks.body_of(definition_checks.read_markdown(repo, path))
        except Refusal:
            continue  # an agent reads such a file in parts, if at all
        yield path, markdown_passages.passages(body[:_MAX_CHARS_READ])


def _dead_references(
    catalog: SkillCatalog, skill: Skill, path: str, page: list[markdown_passages.Passage]
) -> Iterator[LintFinding]:
    starts = (path.rpartition("/")[0], skill.folder, ".")
    for line, target in dict.fromkeys(_referenced_files(page)):
        if not any(os.path.exists(catalog.repo.path(f"{start}/{target}")) for start in starts):
            message = f"points to {one_line(target)}, which is not there."
            yield _lint(
                "dead-reference", skill, message, "Add the file, or fix the path.", path, line
            )
    for line, name in _referenced_skills(page):
        if all(name != other.name for other in catalog.skills):
            message = f"{path}, line {line}, names the skill {name}, which this repository lacks."
            yield LintFinding("dead-reference", (skill.name,), path, line, message, status="note")


def _denied(
    skill: Skill, path: str, page: list[markdown_passages.Passage], find_denials: FindDenials
) -> Iterator[LintFinding]:
    for instruction in instructed_commands.find_instructions(page):
        for violation in find_denials(instruction.shell, instruction.text):
            subject = violation.subject.strip()
            line = instruction.line + instruction.text.count(
                "\n", 0, max(instruction.text.find(subject), 0)
            )
            message = (
                f"tells agents to do what the rule {violation.rule} denies: {one_line(subject)}."
            )
            # A rule's message may run to pages, and would be repeated with each finding.
            fix = violation.reason.partition("\n\n")[0]
            yield _lint("denied", skill, message, fix, path, line)


def _runs(text: str) -> list[tuple[str, ...]]:
    words = re.findall(
        r"[\u2e80-\u9fff]|[^\W\d_\u2e80-\u9fff]+", definition_checks.body_of(text).casefold()
    )
    return list(zip(*[words[start:] for start in range(_RUN)], strict=False))


def _copies(repo: Repo, skills: list[Skill]) -> Iterator[LintFinding]:
    places: dict[tuple[str, ...], list[tuple[str, int]]] = {}
    for path in agents.paths(repo).values():
        with suppress(Refusal):  # `tierkeep check` reports it
            for at, run in enumerate(_runs(definition_checks.read_markdown(repo, path))):
                places.setdefault(run, []).append((path, at))
    for skill in skills if places else ():
        own = set(_runs(skill.text))
        copied: dict[str, set[int]] = {}
        for run in own & places.keys():
            for path, at in places[run]:
                copied.setdefault(path, set()).update(range(at, at + _RUN))
        for path, words in sorted(copied.items()):
            # All of a short skill is a copy too.
            if len(words) >= min(_COPIED, len(own) + _RUN - 1):
                message = f"repeats {len(words)} words of {skill.path}."
                fix = f"Keep them in the skill, and have the agent's file name it: {skill.name}."
                yield _lint("copied", skill, message, fix, path)


def lint(
    catalog: SkillCatalog, skills: list[Skill], find_denials: FindDenials
) -> list[LintFinding]:
    """The findings that concern `skills`, which are some or all of the catalog's."""
    found: list[LintFinding] = []
    find_denials = cache(find_denials)
    for skill in skills:
        found += _check_file(catalog, skill)
        for path, page in _pages(catalog.repo, skill):
            found += [
                *_dead_references(catalog, skill, path, page),
                *_denied(skill, path, page, find_denials),
            ]
    for skill, other, phrase in triggers.shared(catalog.loaded):
        message = f'shares the trigger "{phrase}" with {other.path}.'
        one = _lint("shared-trigger", skill, message, "Leave it to one of them, or merge them.")
        if skill in skills or other in skills:
            found.append(replace(one, skills=(skill.name, other.name)))
    return list(dict.fromkeys([*found, *_copies(catalog.repo, skills)]))


def _links(passage: Passage) -> Iterator[tuple[int, str]]:
    for link in passage.links:
        target = unquote(re.split("[#?]", link)[0])
        if re.search("[./]", target) and not re.search(r"^[\w+.-]+:|^//|^~|[{<*$…]|\.{3}", target):
            yield passage.line_at(max(passage.text.find(target), 0)), target


def _mentions(passage: Passage) -> Iterator[tuple[int, str]]:
    for named in _BUNDLED.finditer(passage.text) if "/" in passage.text else ():
        text = markdown_passages.masked(passage.text) if passage.language is None else passage.text
        before = markdown_passages.sentence_around(text, *named.span())[0]
        context = f"{passage.heading} {passage.lead} {before}"
        if not _ONLY_AN_EXAMPLE.search(context) and not before.endswith(">"):
            yield passage.line_at(named.start()), named[0]


def _referenced_files(passages: list[Passage]) -> Iterator[tuple[int, str]]:
    """Each relative path, with its line."""
    for passage in passages:
        yield from _links(passage)
        if passage.language in (None, *markdown_passages.SHELLS, *markdown_passages.POWERSHELLS):
            yield from _mentions(passage)


def _referenced_skills(passages: list[Passage]) -> Iterator[tuple[int, str]]:
    for passage in passages:
        text = passage.text.replace("\n", " ") if passage.language is None else ""
        for named in _SKILL.finditer(text):
            yield passage.line_at(named.start()), named[1] or named[2]
