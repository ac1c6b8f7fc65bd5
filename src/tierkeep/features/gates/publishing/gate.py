"""Checks the public files in a staged change, for a commit and for the content_check tool."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator, Sequence
from urllib.parse import quote

from tierkeep.features.gates import reviews
from tierkeep.features.gates.commit_requirements import CommitRequirements
from tierkeep.features.gates.publishing import links, pages, problems, sources
from tierkeep.features.gates.publishing.problems import PageProblem
from tierkeep.features.gates.staged_change import StagedChange, on_disk
from tierkeep.git.client import LINK, under
from tierkeep.git.context import GitContext, GitResult, capped_list
from tierkeep.policy.compiled import PublishingSection
from tierkeep.policy.model import matches_patterns
from tierkeep.tools.dispatch import ToolContext
from tierkeep.tools.git_handlers import WorktreeArguments, run_in_worktree
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import one_line

FALLBACK = "use public sources"
_MAX_SHOWN = 30


class PublishingGate:
    def __init__(self, change: StagedChange, section: PublishingSection) -> None:
        self.change = change
        self.section = section
        staged = change.staged
        self.site = links.Site(staged, lambda name: change.content(staged[name]), section["root"])

    def public(self, names: Sequence[str]) -> list[str]:
        paths = self.section["paths"]
        return [n for n in names if n in self.site.names and matches_patterns(paths, n, True)]

    def _linking_pages(self) -> list[str]:
        """Return the public pages that may link to a deleted file or to a changed page."""
        change = self.change
        old = [name for name in change.changed if name in change.committed]
        targets = [n for n in old if n not in self.site.names or pages.is_page(n)]
        words = {s.partition(".")[0] or s for name in targets for s in name.split("/")[-2:]}
        if not words:
            return []
        needles = "\n".join(words | set(map(quote, words))).encode(errors="surrogateescape")
        grep = ("grep", "--cached", "--no-color", "-lzF", "-f", "-")
        found = change.context.try_run(*grep, stdin=needles, env=change.env).stdout
        names = found.decode(errors="surrogateescape").split("\0")
        return [n for n in self.public(names) if pages.is_page(n)]

    def _symlink_problems(self, name: str) -> Iterator[PageProblem]:
        """A site build would follow the link, and publish a file that no gate has seen."""
        to = self.site.read(name).decode(errors="replace")
        target = posixpath.normpath(posixpath.join(posixpath.dirname(name), to))
        if not self.public(under(target, self.site.names)):
            what = f"it is a symbolic link to {to}, which is not public"
            yield PageProblem(name, 0, "link", what)

    def refuse_problems(self, names: Sequence[str], opening: str, *, web: bool) -> None:
        found: list[PageProblem] = []
        for name in names:
            if self.change.staged[name].startswith(LINK):
                found += self._symlink_problems(name)
            else:
                found += problems.file_problems(self.section, self.site, name)
        for name in set(self._linking_pages()).difference(names):
            found += problems.inbound_link_problems(self.site, name, self.change.changed)
        if web and not found:  # a link may hold a secret or a banned name
            found += problems.web_link_problems(self.section, self.site, names)
        if not found:
            return
        shown = sorted(set(found))[:_MAX_SHOWN]
        lines = [opening, *map(str, shown)]
        if more := len(set(found)) - len(shown):
            lines.append(f"and {more} more")
        lines.append("Fix these, then call content_check. Format a deliberate placeholder as code.")
        details = [{"path": one_line(p.path), "line": p.line, "kind": p.kind} for p in shown]
        raise Refusal("\n".join(lines), problems=details)

    def require_approvals(self, requirements: CommitRequirements, names: Sequence[str]) -> None:
        """Ask a person about restricted sources, unless the page's last commit has them too."""
        section, site, change = self.section, self.site, self.change
        for name in names:
            used, _ = sources.classify(section, site, name, site.page(name))
            if not (risky := {s: t for s, t in used.items() if t >= sources.NEEDS_APPROVAL}):
                continue
            before = links.decode_text(change.content(change.bases([name])[name]))
            known, _ = sources.classify(section, site, name, pages.read(name, before or ""))
            if new := {s: tier for s, tier in sorted(risky.items()) if tier > known.get(s, 0)}:
                labels = [f"{source} (tier {tier})" for source, tier in new.items()]
                summary = f"publish {name}, which draws on {', '.join(labels)}"
                what = ["sources", name, new]
                requirements.require_approval(what, summary, FALLBACK, "\n".join(labels))

    def to_review(self, requirements: CommitRequirements, names: Sequence[str]) -> list[str]:
        if not self.section["review"]:
            return []
        return [name for name in names if not requirements.escalate_if_rejected(name)]


def _check(context: GitContext, paths: Sequence[str] | None, web: bool) -> GitResult:
    if not (section := context.policy.publishing):
        raise Refusal("The policy marks nothing as public. A person lists `publishing.paths`.")
    given = context.git_paths(paths or ["."])
    with on_disk(context, given) as change:
        gate = PublishingGate(change, section)
        requirements = CommitRequirements(change, commits=False)
        changed = names = gate.public(change.changed)
        if paths:
            inside = gate.public([name for path in given for name in under(path, change.staged)])
            names = list(dict.fromkeys([*inside, *(p for p in given if p in change.staged)]))
        gate.refuse_problems(names, "This cannot be published.", web=web or section["web_links"])
        gate.require_approvals(requirements, changed)
        unreviewed = gate.to_review(requirements, changed)
        if requirements.missing:
            raise Refusal("\n".join(requirements.missing), requests=requirements.requests)
        requirements.require_review(reviews.REVIEW, unreviewed, section["reviewers"])
    advice = {"next": "\n".join(requirements.missing)} if requirements.missing else {}
    return {**capped_list("checked", names), "ready": not requirements.missing, **advice}


class ContentCheckArguments(WorktreeArguments, total=False):
    paths: list[str]
    web: bool


def content_check(context: ToolContext, arguments: ContentCheckArguments) -> GitResult:
    """Report what dev_commit would say. A file that is named is checked, public or not."""
    paths, web = arguments.get("paths"), arguments.get("web", False)
    return run_in_worktree(context, arguments, lambda git: _check(git, paths, web))
