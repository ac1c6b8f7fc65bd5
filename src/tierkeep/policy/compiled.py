"""The format of policy.json, which `tierkeep.install.policy_compiler` makes from policy.yml.

Read this file from the end: `CompiledPolicy` is the whole document, and `Sections` lists its
optional sections. A tuple here is an array in the file, and so a list at run time.

This module imports `typing`, so a module on the hooks' path imports it only for type checking.
A type whose name starts with an underscore holds some of the keys of the class after it.
"""

from __future__ import annotations

from typing import Literal, TypedDict

# Whether something runs before a tool call or after it.
Lifecycle = Literal["pre", "post"]
FileAction = Literal["create", "edit", "delete"]

# Path rules

# `ask-to-create` denies a write once the file exists, and `keep` takes an exemption back.
PathAction = Literal["deny", "ask", "ask-to-create", "allow", "keep"]


class Pattern(TypedDict):
    """One gitignore pattern, and what a write to a path that it matches gets."""

    action: PathAction
    pattern: str
    regex: str
    needle: str  # Every path that matches contains this text.
    anchor: str  # Every path that matches is at or below this one, unless it is empty.


class _PathGroup(TypedDict):
    name: str
    what: str  # What a denial calls a file of this group.
    files_only: bool
    by_hand_only: bool  # Programs may change these files. Only a direct write is denied.
    patterns: list[Pattern]


class PathGroup(_PathGroup, total=False):
    """Patterns that protect paths for one reason. The last pattern that matches decides."""

    owner: str  # In an `owner` group, the agent that may change the files.
    tools: list[str]  # In a `data` group, the tools that may change the files.
    schema: str  # In a `data` group, the path of their JSON Schema, or empty.


# Rules and their conditions


class _Regex(TypedDict):
    needs: list[list[str]]  # A match contains one word from each of these lists.
    anchored: bool  # Whether a match depends on what is around it, as with ^ and $.


class Regex(_Regex, total=False):
    """A team's regular expression. It has either `tree` or `python`."""

    tree: str  # The syntax tree as JSON text, for the linear-time matcher.
    python: str  # The source for `re`, if the expression needs backtracking.


class PathsTest(TypedDict):
    """Holds if the call does one of `actions` to a file that the patterns match."""

    actions: list[FileAction]
    named: bool  # Whether a path that the arguments only mention counts too.
    patterns: list[Pattern]


class ArgumentTest(TypedDict):
    """Compares an argument of the call with a value, as in `amount > 200`."""

    name: str  # Keys joined by dots, where * is any key and ** is any number of keys.
    sum: bool  # Whether the values that the name leads to are added up first.
    operator: str  # One of >, >=, <, <=, ==, contains, matches and exists.
    negated: bool
    value: float | str | Regex
    required: bool  # Whether the rule applies to a call that leaves the argument out.


class SpendingTest(TypedDict):
    """Holds if the call would spend more than `above`."""

    above: float
    amounts: list[str]  # An argument whose name ends in one of these is an amount.
    required: bool  # Whether the rule applies to a call that gives no amount.


MarkdownEvent = Literal["bash", "file", "all"]
CallField = Literal["command", "file_path", "new_text", "old_text", "content"]
TextOperator = Literal["contains", "not_contains", "equals", "starts_with", "ends_with"]
FieldTest = tuple[CallField, Literal["regex_match"], Regex] | tuple[CallField, TextOperator, str]


class FieldsTest(TypedDict):
    """The conditions of a Markdown rule, which must all hold for the same file."""

    event: MarkdownEvent
    tests: list[FieldTest]


Effect = Literal["write", "delete", "git"]

# A condition is a pair of its kind and its terms. A list of conditions holds if all of them do.
Condition = (
    tuple[Literal["agent"], list[str]]  # The agent has one of these names. A star is any text.
    | tuple[Literal["tool"], list[str]]  # The tool has one of these names. A star is any text.
    | tuple[Literal["name"], Regex]  # The tool's name matches.
    | tuple[Literal["words"], str]  # The tool's name contains one of these words.
    | tuple[Literal["kind"], list[str]]  # The call is of one of these kinds, such as `other`.
    | tuple[Literal["command"], list[list[str]]]  # It runs a program with these words.
    | tuple[Literal["avoid"], list[str]]  # It runs the first command, and does not use the second.
    | tuple[Literal["effect"], list[Effect]]  # It does one of these things.
    | tuple[Literal["under"], list[str]]  # It changes a file at or below one of these paths.
    | tuple[Literal["paths"], PathsTest]
    | tuple[Literal["argument"], ArgumentTest]
    | tuple[Literal["spends"], SpendingTest]
    | tuple[Literal["fields"], FieldsTest]
    | tuple[Literal["any"], list[list["Condition"]]]  # One of these lists holds.
    | tuple[Literal["unless"], list["Condition"]]  # This list does not hold.
)

RuleAction = Literal["allow", "warn", "ask", "deny"]


class AskSettings(TypedDict, total=False):
    """The keys that only a rule whose action is `ask` has."""

    fallback: str  # What the agent is to do if nobody answers.
    timeout: int  # How many seconds a request waits. 0 means the default.


class Rule(AskSettings):
    """A rule on tool calls, from `autonomy`, a `safety` preset or a Markdown file."""

    name: str
    source: str  # The file that defines the rule.
    action: RuleAction
    lifecycle: Lifecycle
    about: str  # The conditions in words, for listings.
    message: str
    when: list[Condition]


# Workflows. Keys that are not Python names need the functional form of TypedDict.

_ToolFilters = TypedDict("_ToolFilters", {"args": dict[str, str], "if": str}, total=False)


class ToolTrigger(_ToolFilters):
    """Fires on a call of one tool, if the arguments match the globs in `args` and `if` holds."""

    kind: Literal["tool"]
    lifecycle: Lifecycle
    name: str


class _HookTrigger(TypedDict):
    kind: Literal["hooks"]
    lifecycle: Lifecycle
    types: list[str]


class HookTrigger(_HookTrigger, total=False):
    """Fires on the hooks in `types`, such as `sessionStart`, and only for `tools` if given."""

    tools: list[str]


# The globs that a change must match, and those that it must not match.
ChangeFilters = TypedDict(
    "ChangeFilters",
    {
        "paths": list[str],
        "paths-ignore": list[str],
        "branches": list[str],
        "branches-ignore": list[str],
        "tags": list[str],
        "tags-ignore": list[str],
    },
    total=False,
)


ChangeKind = Literal["file", "commit", "push"]


class _ChangeTrigger(ChangeFilters):
    kind: ChangeKind
    lifecycle: Lifecycle


class ChangeTrigger(_ChangeTrigger, total=False):
    """Fires on a change to a file, a commit or a push that passes the filters."""

    types: list[FileAction]  # Every `file` trigger has this, and no other does.


Trigger = ToolTrigger | HookTrigger | ChangeTrigger


class ScriptValue(TypedDict):
    """An expression in a step's script. Its value reaches the script through a variable."""

    of: str  # The source of the expression.
    whole: bool  # Whether the value must be a whole number, because the shell counts with it.


Shell = Literal["bash", "sh", "pwsh"]


class Script(TypedDict):
    """A step's script, with a variable in place of each expression."""

    shell: Shell
    run: str
    values: list[ScriptValue]


_StepCondition = TypedDict("_StepCondition", {"if": str})


class Step(Script, _StepCondition):
    """One step of a workflow. It runs if the expression in `if` holds."""

    name: str
    id: str
    env: dict[str, str]
    folder: str  # The working directory.
    timeout: int  # In seconds. 0 means all the time that is left.
    optional: bool  # Whether the workflow passes although this step fails.


class Workflow(TypedDict):
    """A team's YAML workflow: steps that run when one of the triggers fires."""

    name: str
    file: str
    on: str  # The triggers in words, for listings.
    blocking: bool  # Whether a failure denies the call, or only warns.
    triggers: list[Trigger]
    env: dict[str, str]
    steps: list[Step]


# The other optional sections


class ApprovalsSection(TypedDict, total=False):
    """How a request reaches a person who is not at the keyboard."""

    timeout: int  # In seconds.
    fallback: str
    notify: str | list[str]  # A shell command, or a program and its arguments.
    clarifications: bool
    quiet_hours: dict[str, str]  # `from` and `to` as HH:MM, and perhaps a `timezone`.


class ChangeClass(TypedDict):
    """What must be on record before a change of one class is committed."""

    needs: list[Literal["plan", "review", "safety-review"]]


class SizedClass(ChangeClass):
    """The class of changes to at most `files` files and fewer than `lines` lines."""

    files: int
    lines: int


class CriticalClass(ChangeClass):
    """The class of any change to `paths`, whatever its size."""

    paths: list[Pattern]
    reviewers: list[str]  # The agents whose safety review counts. Empty means any other agent.


class ChangesSection(TypedDict):
    """The classes of change, and the files that add nothing to a change's size."""

    small: SizedClass
    medium: SizedClass
    large: ChangeClass
    critical: CriticalClass
    uncounted: list[Pattern]


class CheckinSection(TypedDict, total=False):
    """How a check-in or a stand-up runs its agents."""

    parallel: int
    seconds: int  # How long each agent may take.
    model: str
    prompt: str
    exclude: list[str]
    permissions: Literal["all"] | dict[Literal["allow", "deny", "urls", "folders"], list[str]]


class ConstitutionSection(TypedDict):
    """The path of the constitution, and its size limit in bytes."""

    file: str
    limit: int


class FastAgeingSection(TypedDict):
    """The team's own topics whose facts go stale within hours, and how long one is recent."""

    topics: list[str]
    seconds: float


class _MeshSection(TypedDict):
    name: str
    description: str


class MeshSection(_MeshSection, total=False):
    """This repository's entry among the workspaces that exchange messages."""

    store: Literal["sqlite", "postgresql"]
    hourly_limit: int


class CitedSource(TypedDict):
    """A host, address, name or path that pages cite, from tier 1 (public) to 5 (confidential)."""

    name: str
    tier: int
    paths: list[Pattern]  # The name as a pattern, if it is a path in the repository.


class PublishingSection(TypedDict):
    """Which files are public, and the checks that they must pass before a commit."""

    paths: list[Pattern]
    root: str  # The folder from which a link with a leading slash starts.
    banned: list[str]
    placeholders: list[str]
    sources: list[CitedSource]
    unlisted_tier: int
    review: bool
    reviewers: list[str]
    rounds: int  # How many rounds of fixes there are before a person decides.
    web_links: bool
    private_hosts: list[str]


class Sections(TypedDict, total=False):
    """The optional sections. One that is not configured is absent, and costs the hooks nothing."""

    approvals: ApprovalsSection
    changes: ChangesSection
    checkin: CheckinSection
    constitution: ConstitutionSection
    data: Literal[True]  # Some path group is of owned or governed data.
    fast_ageing: FastAgeingSection
    mesh: MeshSection
    publishing: PublishingSection
    reads: Literal[True]  # A rule or a workflow may apply to a tool that only reads.
    rules: list[Rule]
    strict: Literal[True]  # A rule or a workflow may stop a call, so a hook that fails asks.
    tasks: bool  # Whether the task tools are offered. If absent, they are after a check-in.
    workflows: list[Workflow]


# The whole document


class _MemorySettings(TypedDict):
    root: str
    limits: dict[str, int]  # The size limit of each tier, in bytes.


class MemorySettings(_MemorySettings, total=False):
    """Where memory is kept, and how large it may grow."""

    per_clone: list[str]  # The agents whose working memory each clone keeps for itself.
    tracked: list[str]  # The agents whose memory is in git, although that of the others is local.
    share: bool  # Whether saves queue team notes.
    extra_tools: list[str]  # Those to list although no agent or scope needs them.
    sessions: bool  # Whether each session's prompts and last answer are kept.


class GitSettings(TypedDict):
    """What agents may do with git, directly and through the git tools."""

    guard: bool  # Whether raw git changes are denied.
    allow: list[str]  # The subcommands that are allowed all the same.
    protected_branches: list[str]
    commit_on_protected: bool
    checks: list[str]  # Shell commands that must pass before each commit.
    merge_pull_requests: bool
    ask_before_tags: bool  # Whether dev_publish asks a person before it pushes a tag.
    more_tools: list[str]  # Those to list besides dev_commit, dev_publish and dev_git.


class _CompiledPolicy(TypedDict):
    version: int
    source: str  # The digest of policy.yml and the rule files.
    names: str  # A regex for the team's protected names, used when a hook fails.
    memory: MemorySettings
    git: GitSettings
    paths: list[PathGroup]


class CompiledPolicy(_CompiledPolicy, total=False):
    """All of policy.json. Each optional key is absent when it would be empty."""

    parts: Sections
    tools: list[str]  # The optional tools that the policy switches on.
    unsupported: list[str]  # A message for each thing in a rule file that has no effect.
