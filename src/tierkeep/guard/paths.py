"""Whether an agent may write to, replace or remove a path."""

from __future__ import annotations

import os

from tierkeep.guard.path_resolver import PathResolver
from tierkeep.guard.violation import Violation
from tierkeep.hosts.constants import SESSIONS_FOLDER, TRANSCRIPT_FILE, USER_SETTINGS
from tierkeep.policy import agents

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping

    from tierkeep.policy.model import Policy
    from tierkeep.shell.model import Write
    from tierkeep.workspace.repo import Repo


class PathGuard:
    """The policy's path rules, as they apply to one agent."""

    __slots__ = ("agent", "env", "policy", "repo", "resolver", "tool")

    def __init__(self, repo: Repo, policy: Policy, agent: str, env: Mapping[str, str]) -> None:
        self.repo = repo
        self.policy = policy
        self.agent = agent
        self.env = env
        # The tool that is being called, for the data that is kept for it.
        self.tool = ""
        self.resolver = PathResolver(repo, (policy.memory_root, ".github"))

    def check_write(self, write: Write) -> Violation | None:
        follow = write.action == "write"
        real = self.resolver.resolve(write.path, follow=follow)
        is_folder = os.path.isdir(real) and not os.path.islink(real)
        names = [
            n + ("/" if is_folder else "")
            for n in self.resolver.names(write.path, follow=follow)
            if n
        ]
        found = [self.check_name(name, exists=os.path.lexists(real)) for name in names]
        if write.action != "remove":
            found += [self._check_hand_edit(name) for name in names]
        found.append(self._check_user_settings(real, removed=write.action == "remove"))
        if write.action == "remove" or (write.action == "replace" and os.path.islink(real)):
            found.append(self._check_contents(write.path))
        violations = [violation for violation in found if violation]
        return min(violations, key=lambda violation: violation.action != "deny", default=None)

    def check_name(self, name: str, *, exists: bool, holder: str | None = None) -> Violation | None:
        """`name` is from the root. `holder` is the folder whose removal would take it along."""
        rule = self.policy.blocking_rule(name, self.agent, self.tool, self.resolver.fold)
        owner = self._owner(name)
        if rule is None and (owner is None or self.policy.exempts(name, self.resolver.fold)):
            return None
        from tierkeep.guard import denial_messages

        if rule is None or (owner and rule.name == "memory"):
            return denial_messages.other_agents_memory(self, name, owner or "", holder)
        if rule.name in ("owner", "data"):
            return denial_messages.reserved(self, name, rule, holder)
        asks = rule.action == "ask" or (rule.action == "ask-to-create" and not exists)
        return denial_messages.protected(self, name, rule, asks, holder)

    def protected_files_under(self, folder: str) -> Iterator[str]:
        """The protected files under a folder, spelled from that folder."""
        from tierkeep.guard.protected_files import protected_under
        from tierkeep.workspace.repo import Repo

        real = os.path.realpath(folder)
        for root in self.resolver.roots:
            inside = self.resolver.below(real, root)
            if inside is None and self.resolver.below(root, real) is None:
                continue
            tree = self.repo if root == self.repo.root else Repo(root)
            for name in protected_under(tree, self.policy, inside or "", self.resolver.fold):
                if rest := self.resolver.below(tree.path(name), real):
                    yield os.path.join(folder, *rest.split("/"))

    def _check_hand_edit(self, name: str) -> Violation | None:
        rule = self.policy.manual_edit_rule(name, self.resolver.fold)
        if rule is None:
            return None
        from tierkeep.guard import denial_messages

        return denial_messages.protected(self, name, rule, False, None)

    def _owner(self, name: str) -> str | None:
        """The other agent in whose folder a path lies."""
        root, own = f"{self.policy.memory_root}/", self.agent
        head = name[: len(root)]
        owner, slash, _ = name[len(root) :].partition("/")
        if self.resolver.fold:
            root, head, own = root.lower(), head.lower(), own.lower()
        if head != root or not slash or own == (owner.lower() if self.resolver.fold else owner):
            return None
        has_memory = os.path.exists(self.repo.path(f"{name[: len(root)]}{owner}/core.md"))
        return owner if has_memory or agents.find_by_name(self.repo, owner) else None

    def _check_contents(self, path: str) -> Violation | None:
        real = self.resolver.resolve(path, follow=False)
        if not os.path.isdir(real):
            return None
        from tierkeep.guard.protected_files import protected_under

        names = self.resolver.names(path, follow=False)
        if os.path.islink(real):  # only a link on the way to a protected place takes it along
            anchors = [f"{rule.anchor}/" for rule in self.policy.paths]
            names = [n for n in names if any(a.startswith(f"{n}/") for a in anchors)]
        elif any(self.resolver.below(root, real) is not None for root in self.resolver.roots):
            names.append("")
        asking = None
        for folder in names:
            for name in protected_under(self.repo, self.policy, folder, self.resolver.fold):
                violation = self.check_name(name, exists=True, holder=folder or real)
                if violation and violation.action == "deny":
                    return violation
                asking = asking or violation
        return asking

    def _check_user_settings(self, real: str, *, removed: bool) -> Violation | None:
        """These apply to every repository, so no policy of one can exempt them."""
        home = self.env.get("HOME") or self.env.get("USERPROFILE") or ""
        for variable, default, names in USER_SETTINGS:
            folder = self.env.get(variable) or os.path.join(home, default)
            if not os.path.isabs(folder):
                continue
            rest = self.resolver.below(real, self.resolver.real(folder))
            if rest is None:
                continue
            first, *deeper = (rest.lower() if self.resolver.fold else rest).split("/")
            # The transcript says which agent is calling.
            transcript = first == SESSIONS_FOLDER and deeper[1:] == [TRANSCRIPT_FILE]
            if first in names or (default and (transcript or (removed and not first))):
                from tierkeep.guard import denial_messages

                return denial_messages.user_settings(real)
        return None
