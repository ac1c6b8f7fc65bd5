"""The compiled policy as values."""

from __future__ import annotations

from tierkeep.workspace import formats

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.policy.compiled import CompiledPolicy, PathGroup, Pattern
    from tierkeep.workspace.repo import Repo

# For a policy that was compiled before it had these.
# dev_git does all that these do, so they are listed only if the policy says so.
MORE_GIT_TOOLS = ("dev_status", "dev_branch", "dev_files", "dev_sync", "dev_stash")
_SHARED_LIMITS = {"project": 4096, "user": 2048, "notes": 4096}
# The rules that keep a path for somebody, and not from everybody.
_RESERVING = ("owner", "data")
# The ends of the built-in patterns that hold only for a file that is ours. See `claims`.
CLAIMED = ("/tasks.json", "/team-manifest.md", "/progress.md")
# The files of local memory that each work tree shows, in an agent's folder and in the memory root.
AGENT_VIEWS = ("working.md", "long-term.md", "events.log")
SHARED_VIEWS = ("MEMORY.md", "USER.md")
# The folder of an agent's team notes.
NOTES = "notes"


class PathRule:
    """One gitignore pattern, and what a write to a path that it matches gets."""

    def __init__(self, group: PathGroup, pattern: Pattern) -> None:
        # Programs may change or remove such a file. Only a write that a call spells out is denied.
        self.by_hand_only = group["by_hand_only"]
        self.name = group["name"]
        self.what = group["what"]
        self.files_only = group["files_only"]
        self.action = pattern["action"]
        self.pattern = pattern["pattern"]
        self.regex = pattern["regex"]
        self.needle = pattern["needle"]
        self.anchor = pattern["anchor"]
        # Of owned and of governed data: who may change it, with what, and to what.
        self.owner = group.get("owner", "")
        self.tools = group.get("tools", [])
        self.schema = group.get("schema", "")

    def names_tool(self, tool: str) -> bool:
        return any(match_wildcard(_tool_key(listed), _tool_key(tool)) for listed in self.tools)

    def matches(self, path: str, fold: bool) -> bool:
        """`path` is relative to the root, and ends in a slash if it is a folder."""
        if not (self.needle.lower() in path.lower() if fold else self.needle in path):
            return False
        if self.files_only:  # so that a virtual environment may be called .env
            path = path.rpartition("/")[2]
        if "**" not in self.pattern and not any(sign in self.pattern for sign in "?[\\"):
            pattern = self.pattern.removeprefix("!")
            return _plain(pattern.lower(), path.lower()) if fold else _plain(pattern, path)
        import re

        return re.search(self.regex, path, re.DOTALL | (re.IGNORECASE if fold else 0)) is not None


def _tool_key(name: str) -> str:
    """Hosts join a server's name to its tool's in different ways."""
    joined = name.replace("__", "_").replace("/", "_").replace("-", "_")
    return joined.removeprefix("mcp_").removeprefix("tierkeep_")


def matches_patterns(patterns: list[Pattern], path: str, fold: bool = False) -> bool:
    """Whether a compiled list of patterns takes in a path. The last match decides."""
    group: PathGroup = {
        "name": "",
        "what": "",
        "files_only": False,
        "by_hand_only": False,
        "patterns": patterns,
    }
    rules = (PathRule(group, pattern) for pattern in reversed(patterns))
    return next((rule.action != "allow" for rule in rules if rule.matches(path, fold)), False)


def _plain(pattern: str, path: str) -> bool:
    """Match a pattern whose only wildcard is the star, without the cost of importing `re`."""
    names = path.split("/")
    if pattern.endswith("/"):
        names.pop()  # which leaves the folders
    steps = pattern.strip("/").split("/")
    if "/" not in pattern.rstrip("/"):
        return any(match_wildcard(steps[0], name) for name in names)
    return len(names) >= len(steps) and all(map(match_wildcard, steps, names))


def match_wildcard(step: str, name: str) -> bool:
    if "*" not in step or not name:
        return step == name
    first, *middle, last = step.split("*")
    at, end = len(first), len(name) - len(last)
    if at > end or not name.startswith(first) or not name.endswith(last):
        return False
    for piece in middle:
        if (at := name.find(piece, at, end)) < 0:
            return False
        at += len(piece)
    return True


class Policy:
    """`problem` says why this is not the policy that the sources describe, if it is not."""

    def __init__(self, compiled: CompiledPolicy) -> None:
        """Raises ValueError for anything but a compiled policy of this format."""
        try:
            if not formats.COMPILED_POLICY.can_read(compiled["version"]):
                raise ValueError(f"it is in format {compiled['version']}")
            compiled = formats.COMPILED_POLICY.upgrade(compiled, "policy.json")
            self.memory_root = compiled["memory"]["root"]
            self.limits: dict[str, int] = {**_SHARED_LIMITS, **compiled["memory"]["limits"]}
            self.per_clone = compiled["memory"].get("per_clone", [])
            self.tracked_agents = compiled["memory"].get("tracked", [])
            self.shares_notes = compiled["memory"].get("share", True)
            self.keeps_sessions = compiled["memory"].get("sessions", False)
            self.extra_tools = compiled["memory"].get("extra_tools")  # None stands for all.
            self.git_guarded = compiled["git"]["guard"]
            self.git_allowed = compiled["git"]["allow"]
            self.protected_branches = compiled["git"]["protected_branches"]
            self.commit_on_protected = compiled["git"]["commit_on_protected"]
            self.commit_checks = compiled["git"]["checks"]
            self.merge_pull_requests = compiled["git"]["merge_pull_requests"]
            self.ask_before_tags = compiled["git"].get("ask_before_tags", False)
            self.more_git_tools = compiled["git"].get("more_tools", [*MORE_GIT_TOOLS])
            self.source = compiled["source"]
            # The optional sections. One that is off is empty, false or None.
            sections = compiled.get("parts", {})
            self.approvals = sections.get("approvals", {})
            self.changes = sections.get("changes")
            self.checkin = sections.get("checkin", {})
            self.constitution = sections.get("constitution")
            self.fast_ageing = sections.get("fast_ageing")
            self.governs_data = "data" in sections
            self.mesh = sections.get("mesh")
            self.publishing = sections.get("publishing")
            self.rules = sections.get("rules", [])
            self.checks_reads = "reads" in sections
            self.tasks = sections.get("tasks")
            self.workflows = sections.get("workflows", [])
            # The optional tools that it uses, and what its rule files ask for in vain.
            self.tools = compiled.get("tools", [])
            self.unsupported = compiled.get("unsupported", [])
            rules = [PathRule(group, p) for group in compiled["paths"] for p in group["patterns"]]
            self.paths = [rule for rule in rules if not rule.by_hand_only]
            self._needles = {rule.needle.lower() for rule in self.paths}
            self.by_hand = [rule for rule in rules if rule.by_hand_only]
        except (AttributeError, KeyError, TypeError) as error:
            raise ValueError(f"it lacks {error}") from error
        self.problem: str | None = None
        # The sources have changed, and the change has not been accepted.
        self.is_held = False
        # Where it is in force, if anywhere.
        self.repo: Repo | None = None
        self.is_private = False  # Whether it is installed for this clone alone.
        # Whether this clone keeps memory under its git directory, and whether the commit that is
        # checked out says so too. `layout.apply` sets both.
        self.local_memory = False
        self.checkout_is_local = False

    def is_local(self, agent: str) -> bool:
        return self.local_memory and agent not in self.tracked_agents

    def below_root(self, path: str) -> list[str]:
        """Split a path below the memory root into its parts. A path outside it has none."""
        inside = path.startswith(f"{self.memory_root}/")
        return path[len(self.memory_root) + 1 :].split("/") if inside else []

    def is_view(self, path: str) -> bool:
        """Whether the work tree's file at this path only shows a file of local memory."""
        match self.below_root(path) if self.local_memory else []:
            case [name]:
                return name in SHARED_VIEWS
            case [agent, name]:
                return name in AGENT_VIEWS and not agent.startswith("_") and self.is_local(agent)
        return False

    def is_note(self, path: str) -> bool:
        parts = self.below_root(path) if self.local_memory else []
        return parts[1:2] == [NOTES] and not parts[0].startswith("_") and path.endswith(".md")

    def applies(self, rule: PathRule, path: str, fold: bool) -> bool:
        """Whether a rule matches a path, and holds for the file that is there."""
        if not rule.matches(path, fold):
            return False
        if rule.name == "memory" and rule.pattern.endswith(f"/{NOTES}/"):
            return self.local_memory  # In the tracked layout, such a folder is the team's own.
        if rule.name != "memory" or not rule.pattern.endswith(CLAIMED):
            return True
        from tierkeep.policy import claimed_files

        return claimed_files.is_claimed(self.repo, self, path, fold)

    def lists_git_tool(self, name: str) -> bool:
        return self.git_guarded and (name not in MORE_GIT_TOOLS or name in self.more_git_tools)

    def protects_branch(self, branch: str) -> bool:
        """Case is ignored, as it is by a remote on a Mac or on Windows."""
        return any(match_wildcard(glob.lower(), branch.lower()) for glob in self.protected_branches)

    def rule_for(
        self, path: str, fold: bool = False, ignoring: tuple[str, ...] = ()
    ) -> PathRule | None:
        """The rule that protects a path, `but` for some. As in gitignore, the last one decides."""
        lowered = path.lower()
        if not [needle for needle in self._needles if needle in lowered]:
            return None
        lifted = set(ignoring)
        for rule in reversed(self.paths):
            if rule.name in lifted or not self.applies(rule, path, fold):
                continue
            if rule.action == "allow" and rule.name in ("protected", "exempt"):
                return None  # a team's own patterns lift any rule
            if rule.action in ("allow", "keep"):
                lifted.add(rule.name)
            elif rule.name == "protected":  # memory's rule has the better advice
                memory = (r for r in self.paths if r.name == "memory")
                return next((r for r in memory if self.applies(r, path, fold)), rule)
            else:
                return rule
        return None

    def ownership_rule(self, name: str, path: str, fold: bool = False) -> PathRule | None:
        """A path's `owner` or `data` rule, whatever else protects it."""
        if not self.governs_data or self.rule_for(path, fold) is None:
            return None
        rules = (rule for rule in reversed(self.paths) if rule.name == name)
        return next((rule for rule in rules if rule.matches(path, fold)), None)

    def blocking_rule(
        self, path: str, agent: str, tool: str, fold: bool = False
    ) -> PathRule | None:
        """The strictest rule against one agent's write with one tool."""
        if not self.governs_data:
            return self.rule_for(path, fold)
        other = self.rule_for(path, fold, ignoring=_RESERVING)
        if other and other.action == "deny":
            return other
        owned, governed = (self.ownership_rule(name, path, fold) for name in _RESERVING)
        if owned and owned.owner != agent:
            return owned
        return governed if governed and not governed.names_tool(tool) else other

    def is_reserved_for(self, path: str, agent: str, tool: str, fold: bool = False) -> bool:
        """Whether a path is kept for this agent or tool, and nothing else protects it."""
        return bool(self.rule_for(path, fold)) and not self.blocking_rule(path, agent, tool, fold)

    def exempts(self, path: str, fold: bool = False) -> bool:
        """Whether the team has lifted all protection from a path."""
        exempt = (r for r in reversed(self.paths) if r.name == "exempt" and r.matches(path, fold))
        return next((rule.action == "allow" for rule in exempt), False)

    def manual_edit_rule(self, path: str, fold: bool = False) -> PathRule | None:
        """The rule against editing a path by hand."""
        rule = next((rule for rule in self.by_hand if rule.matches(path, fold)), None)
        return None if rule is None or self.exempts(path, fold) else rule

    def is_memory(self, path: str, fold: bool = False) -> bool:
        """Whether a path is a memory file, even one that the team has exempted from protection."""
        return any(self.applies(rule, path, fold) for rule in self.paths if rule.name == "memory")

    def is_protected_memory(self, path: str, fold: bool = False) -> bool:
        return bool(self.rule_for(path, fold)) and self.is_memory(path, fold)

    def needs_acceptance(self, path: str, fold: bool = False) -> bool:
        """Whether a held change to a path is kept out of force: core memory, or the pack."""
        if self.is_protected_memory(path, fold):
            return path.endswith("/core.md")
        is_packs = any(rule.name == "pack" and rule.matches(path, fold) for rule in self.paths)
        return is_packs and self.is_restorable(path, fold)

    def is_restorable(self, path: str, fold: bool = False) -> bool:
        """Whether a path is memory, governed data or the pack's, and not just beside the pack."""
        if self.ownership_rule("data", path, fold) or self.ownership_rule(
            "data-schema", path, fold
        ):
            other = self.rule_for(path, fold, ignoring=(*_RESERVING, "data-schema"))
            if other is None or other.name in ("ask", "protected"):
                return True
        ours = (rule for rule in self.paths if rule.name in ("memory", "pack"))
        if not self.rule_for(path, fold) or not any(self.applies(r, path, fold) for r in ours):
            return False
        parts = path.lower().split("/")
        if parts[:2] == [".github", "hooks"]:
            return len(parts) == 3 and parts[2].endswith(".json")
        if parts[:2] == [".github", "extensions"]:
            return parts[2:3] == ["tierkeep"] or parts[3:] == ["extension.mjs"]
        return path != ".mcp.json"  # which often holds secrets
