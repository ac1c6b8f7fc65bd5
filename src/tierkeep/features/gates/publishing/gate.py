"""The publishing gate, on the bytes that would be committed."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator, Sequence
from urllib.parse import quote

from tierkeep.features.gates import reviews
from tierkeep.features.gates.commit_requirements import CommitRequirements
from tierkeep.features.gates.publishing import links, pages, problems, sources
from tierkeep.features.gates.publishing.problems import Problem
from tierkeep.features.gates.staged_change import Proposal, on_disk
from tierkeep.git.client import LINK, under
from tierkeep.git.context import GitContext, Result, listed
from tierkeep.policy.compiled import PublishingSection
from tierkeep.policy.model import matches_patterns
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import one_line

FALLBACK = "use public sources"
_MOST_SHOWN = 30


def call_a_person(demands: CommitRequirements, name: str) -> bool:
    """Whether a public file has had all its rounds of fixes, so that a person decides."""
    proposal, part = demands.proposal, demands.tree.policy.publishing
    if not part or not part["review"] or not matches_patterns(part["paths"], name, True):
        return False
    rejections = proposal.ledger.rejections(name, proposal.bases([name])[name])
    if len(rejections) <= part["rounds"]:
        return False
    summary = f"publish {name}, which was sent back again after {part['rounds']} rounds of fixes"
    what = ["publish", proposal.versions([name])]
    demands.person(what, summary, "leave it unpublished", reviews.format_comments(rejections))
    return True


class PublishingGate:
    def __init__(self, proposal: Proposal, part: PublishingSection) -> None:
        self.proposal = proposal
        self.part = part
        self.site = links.Site(
            proposal.staged, lambda name: proposal.content(proposal.staged[name]), self.part["root"]
        )

    def public(self, names: Sequence[str]) -> list[str]:
        return [
            n
            for n in names
            if n in self.site.names and matches_patterns(self.part["paths"], n, True)
        ]

    def _linking_here(self) -> list[str]:
        """The other public pages that may link to a file which goes, or to a page which changes."""
        proposal, kinds = self.proposal, pages.MARKDOWN + pages.HTML
        old = [name for name in proposal.changed if name in proposal.committed]
        targets = [n for n in old if n not in self.site.names or n.lower().endswith(kinds)]
        words = {s.partition(".")[0] or s for name in targets for s in name.split("/")[-2:]}
        if not words:
            return []
        needles = "\n".join(words | set(map(quote, words))).encode(errors="surrogateescape")
        grep = ("grep", "--cached", "--no-color", "-lzF", "-f", "-")
        found = proposal.tree.attempt(*grep, stdin=needles, env=proposal.env).stdout
        names = found.decode(errors="surrogateescape").split("\0")
        return [n for n in self.public(names) if n.lower().endswith(kinds)]

    def _of_symlink(self, name: str) -> Iterator[Problem]:
        """A build would follow it, and publish what no gate has seen."""
        to = self.site.read(name).decode(errors="replace")
        target = posixpath.normpath(posixpath.join(posixpath.dirname(name), to))
        if not self.public(under(target, self.site.names)):
            yield Problem(name, 0, "link", f"it is a symbolic link to {to}, which is not public")

    def refuse_problems(self, names: Sequence[str], opening: str, *, web: bool) -> None:
        found: list[Problem] = []
        for name in names:
            is_link = self.proposal.staged[name].startswith(LINK)
            found += (
                self._of_symlink(name)
                if is_link
                else problems.file_problems(self.part, self.site, name)
            )
        for name in set(self._linking_here()).difference(names):
            found += problems.inbound_link_problems(self.site, name, self.proposal.changed)
        if web and not found:  # a link may hold a secret or a banned name
            found += problems.web_link_problems(self.part, self.site, names)
        if every := sorted(set(found)):
            shown = every[:_MOST_SHOWN]
            more = [f"and {len(every) - len(shown)} more"] * (len(every) > len(shown))
            advice = (
                "Mend these, then call content_check. A placeholder that is meant goes in code."
            )
            raise Refusal(
                "\n".join([opening, *map(str, shown), *more, advice]),
                problems=[
                    {"path": one_line(p.path), "line": p.line, "kind": p.kind} for p in shown
                ],
            )

    def demand_sources(self, demands: CommitRequirements, names: Sequence[str]) -> None:
        """A source that the page's last commit has too was approved then."""
        for name in names:
            used = sources.classify(self.part, self.site, name, self.site.page(name))[0]
            if not (risky := {s: t for s, t in used.items() if t >= sources.NEEDS_APPROVAL}):
                continue
            before = links.decode_text(self.proposal.content(self.proposal.bases([name])[name]))
            known = sources.classify(self.part, self.site, name, pages.read(name, before or ""))[0]
            if new := {s: tier for s, tier in sorted(risky.items()) if tier > known.get(s, 0)}:
                words = [f"{source} (tier {tier})" for source, tier in new.items()]
                summary = f"publish {name}, which draws on {', '.join(words)}"
                demands.person(["sources", name, new], summary, FALLBACK, "\n".join(words))

    def to_review(self, demands: CommitRequirements, names: Sequence[str]) -> list[str]:
        return [name for name in names if self.part["review"] and not call_a_person(demands, name)]


def check(tree: GitContext, paths: Sequence[str] | None, web: bool) -> Result:
    """What dev_commit would say of these paths. A file that is named is checked, public or not."""
    if not (part := tree.policy.publishing):
        raise Refusal("The policy marks nothing as public. A person lists `publishing.paths`.")
    given = tree.git_paths(paths or ["."])
    with on_disk(tree, given) as proposal:
        gate, demands = PublishingGate(proposal, part), CommitRequirements(proposal, commits=False)
        changed = names = gate.public(proposal.changed)
        if paths:
            inside = gate.public([name for path in given for name in under(path, proposal.staged)])
            names = list(dict.fromkeys([*inside, *(p for p in given if p in proposal.staged)]))
        gate.refuse_problems(names, "This cannot be published.", web=web or gate.part["web_links"])
        gate.demand_sources(demands, changed)
        unreviewed = gate.to_review(demands, changed)
        if demands.lacking:
            raise Refusal("\n".join(demands.lacking), requests=demands.requests)
        demands.review(reviews.REVIEW, unreviewed, gate.part["reviewers"])
    after = {"next": "\n".join(demands.lacking)} if demands.lacking else {}
    return {**listed("checked", names), "ready": not demands.lacking, **after}
