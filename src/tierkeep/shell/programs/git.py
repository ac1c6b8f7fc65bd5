"""git: the repository that a call targets, its aliases, and the files that it writes."""

from __future__ import annotations

import os

from tierkeep.shell.analysis import UNKNOWN
from tierkeep.shell.model import GitChange
from tierkeep.shell.programs.git_reads import BUILT_IN, CONFIG_VALUED, only_reads
from tierkeep.shell.programs.options import ParsedArgs, expand_abbreviations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.programs import ProgramCall

_GLOBAL_VALUED = "-C -c --git-dir --work-tree --namespace --config-env --super-prefix --attr-source"
_NEW_REPOSITORY_VALUED = """
    -b --branch -o --origin -c --config -u --upload-pack -j --jobs --depth --reference --template
    --separate-git-dir --filter --shallow-since --shallow-exclude --initial-branch --object-format
"""
_OUTPUT_OPTIONS = {"archive": "-o --output", "fast-export": "--export-marks"}
_WRITES_UNNAMED_FILES = ("bugreport", "diagnose", "difftool", "format-patch")
_SETTINGS_THAT_RUN = ("core.pager", "core.fsmonitor", "core.sshcommand", "diff.external", "pager.")
_VARIABLES_THAT_RUN = ("GIT_EXTERNAL_DIFF", "GIT_PAGER", "GIT_SSH_COMMAND", "PAGER")
# A tool takes no variables, so its call has these settings in their place.
_VARIABLES_AS_SETTINGS = {
    "GIT_SEQUENCE_EDITOR": "sequence.editor", "GIT_EDITOR": "core.editor",
    "GIT_AUTHOR_NAME": "author.name", "GIT_AUTHOR_EMAIL": "author.email",
    "GIT_COMMITTER_NAME": "committer.name", "GIT_COMMITTER_EMAIL": "committer.email",
}  # fmt: skip
_VARIABLES_WITH_NO_SETTING = (
    "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE",
)  # fmt: skip
_EDITORS = ("sequence.editor", "core.editor")
_FILTER_OPTIONS = """
    --setup --env-filter --tree-filter --index-filter --parent-filter --msg-filter --commit-filter
    --tag-name-filter
"""
_MAX_ALIASES = 10


def record_change(call: ProgramCall, subcommand: str, places: list[str], cwd: str) -> GitChange:
    change = GitChange(subcommand, places)
    change.words = [None if UNKNOWN in word else word for word in call.args]
    change.stdin = None if UNKNOWN in call.stdin else call.stdin
    change.cwd = "" if UNKNOWN in cwd else os.path.normpath(cwd)
    change.has_moved = change.cwd != os.path.normpath(call.analysis.context.cwd)
    call.analysis.effects.git.append(change)
    call.mark_opaque()
    return change


def _run_inner(call: ProgramCall, command: str, folder: str = "") -> None:
    """Analyse a command that git would run for the caller."""
    effects = call.analysis.effects
    start = len(effects.git)
    effects.inner_commands.append(command.replace(UNKNOWN, ""))
    call.run_shell(command, folder="" if UNKNOWN in folder else folder)
    for change in effects.git[start:]:
        change.is_inner = True


def _inner_commands(subcommand: str, args: list[str], settings: list[str]) -> list[str]:
    pairs = [setting.partition("=") for setting in settings]
    found = [f"{value} /dev/null" for key, _, value in pairs if key.lower() in _EDITORS and value]
    if subcommand == "rebase":
        args = expand_abbreviations(args, ["--exec", "--empty", "--edit-todo"])
        found += ParsedArgs(args, "-x --exec -s -X -C", "-S -r").values("-x --exec")
    elif subcommand == "filter-branch":
        found += ParsedArgs(args, _FILTER_OPTIONS).values(_FILTER_OPTIONS)
    elif subcommand == "bisect" and args[:1] == ["run"]:
        found.append(_join(args[1:]))
    return found


def _reads_input(subcommand: str, args: list[str]) -> bool:
    options = ParsedArgs(args, "-F --file --pathspec-from-file -p -m")
    if subcommand in ("apply", "am"):
        return options.operands in ([], ["-"]) and not options.has(
            "--abort --continue --skip --quit"
        )
    return options.has("--stdin") or "-" in options.values("-F --file --pathspec-from-file")


def _join(words: list[str]) -> str:
    import shlex

    return shlex.join(words)


def _git(call: ProgramCall) -> None:
    given = ParsedArgs([])
    args, start = call.args, call.scope.cwd
    for _ in range(_MAX_ALIASES):
        options = ParsedArgs(args, _GLOBAL_VALUED, stop_at_operand=True)
        given.given += options.given
        for folder in options.values("-C"):
            call.chdir(folder)
        if not options.operands or options.has("--version --help -h -v"):
            return
        subcommand, *args = options.operands
        if UNKNOWN in subcommand:
            call.mark_opaque()
            return
        alias = None if subcommand in BUILT_IN else _alias(call, given, subcommand)
        if alias is None:
            break
        if alias.startswith("!"):
            _shell_alias(call, alias[1:], args)
            return
        args = _split(alias) + args
    _subcommand(call, given, subcommand, args, start)


def _subcommand(
    call: ProgramCall, given: ParsedArgs, subcommand: str, args: list[str], start: str
) -> None:
    """`start` is the folder before any `-C`."""
    for setting in given.values("-c"):
        if setting.lower().startswith(_SETTINGS_THAT_RUN):
            call.run_shell(setting.partition("=")[2])
    for name in _VARIABLES_THAT_RUN:
        if name in call.scope.variables and (command := call.variable(name)):
            call.scope = call.scope.assign(name, "")
            call.run_shell(command)
    if subcommand == "config" and (file := ParsedArgs(args, CONFIG_VALUED).value("-f --file")):
        if not only_reads(subcommand, args):
            call.write("write", file)
    elif only_reads(subcommand, args):
        _reading_effects(call, subcommand, args)
    else:
        places = _places(call, given, subcommand, args)
        change = record_change(call, subcommand, places, start)
        settings = [
            f"{key}={call.variable(name)}"
            for name, key in _VARIABLES_AS_SETTINGS.items()
            if name in call.scope.variables and call.variable(name) not in ("", "true", ":")
        ]
        change.words[:0] = [w for s in settings for w in ("-c", None if UNKNOWN in s else s)]
        change.variables = [n for n in _VARIABLES_WITH_NO_SETTING if n in call.scope.variables]
        if change.stdin is None and not _reads_input(subcommand, args):
            change.stdin = ""
        for name in ("GIT_SEQUENCE_EDITOR", "GIT_EDITOR"):
            if name in call.scope.variables:  # An editor that runs git would go round in a circle.
                call.scope = call.scope.assign(name, "")
        for command in _inner_commands(subcommand, args, [*given.values("-c"), *settings]):
            _run_inner(call, command, _root(call.scope.cwd))
        call.succeeds = subcommand in ("clone", "init")
        _worktree_effects(call, subcommand, args)


def _reading_effects(call: ProgramCall, subcommand: str, args: list[str]) -> None:
    names = _OUTPUT_OPTIONS.get(subcommand, "--output")
    options = ParsedArgs(args, names)
    call.write("write", *options.values(names))
    operands = options.operands
    if subcommand == "bundle" and operands[:1] == ["create"] and operands[1:2] != ["-"]:
        call.write("write", *operands[1:2])
    elif subcommand == "submodule" and operands[:1] == ["foreach"]:
        words = args[args.index("foreach") + 1 :]
        first, *rest = ParsedArgs(words, stop_at_operand=True).operands or [""]
        _run_inner(call, f"{first} {_join(rest)}")
    elif subcommand == "rev-parse" and args[:-1] == ["--git-path"]:
        call.output = f"{_root(call.scope.cwd)}/.git/{args[1]}\n"
    elif subcommand == "rev-parse" and len(args) == 1:
        root = _root(call.scope.cwd)
        answers = {"--show-toplevel": root, "--git-dir": root + "/.git"}
        answers["--absolute-git-dir"] = answers["--git-common-dir"] = answers["--git-dir"]
        call.output = answers.get(args[0], UNKNOWN) + "\n"
        call.succeeds = UNKNOWN not in call.output
    elif subcommand == "ls-files" and operands and options.has_only("-z"):
        ending = "\0" if options.given else "\n"
        files = [name for name in operands if os.path.isfile(call.path(name))]
        call.output = "".join(name + ending for name in (*files, UNKNOWN))
    elif subcommand == "format-patch" and not options.has("--stdout"):
        names = "-o --output-directory"
        call.write("write", os.path.join(ParsedArgs(args, names).value(names), "0001-*.patch"))
    elif subcommand == "difftool":
        _run_inner(call, ParsedArgs(args, "-x --extcmd").value("-x --extcmd"))
    if subcommand in _WRITES_UNNAMED_FILES or options.has("-O --open-files-in-pager"):
        call.mark_opaque()


def _worktree_effects(call: ProgramCall, subcommand: str, args: list[str]) -> None:
    """Record writes to named files, which count even if the policy allows the subcommand."""
    options = ParsedArgs(args)
    if subcommand == "mv" or (subcommand == "rm" and not options.has("--cached")):
        call.emulate(subcommand, *(["-r"] if options.has("-r") else []), "--", *options.operands)
    elif subcommand in ("checkout", "restore"):
        if not options.has("-S --staged") or options.has("-W --worktree"):
            call.write("replace", *(n for n in options.operands if os.path.isfile(call.path(n))))
    elif subcommand == "apply" and not options.has("--cached"):
        from tierkeep.shell.programs.patches import apply_diff

        options = ParsedArgs(args, "-p")
        for source in options.operands or ["-"]:
            apply_diff(call, source, options.value("-p") or "1")
    elif subcommand == "worktree" and options.operands[:1] == ["add"]:
        for folder in ParsedArgs(args, "-b -B --reason").operands[1:2]:
            call.analysis.make_folder(call.path(folder))


def _places(call: ProgramCall, given: ParsedArgs, subcommand: str, args: list[str]) -> list[str]:
    git_dir = given.value("--git-dir") or call.variable("GIT_DIR")
    work_tree = given.value("--work-tree") or call.variable("GIT_WORK_TREE")
    names = [name for name in (git_dir, work_tree) if name]
    folder = "."
    if subcommand in ("clone", "init"):
        operands = ParsedArgs(args, _NEW_REPOSITORY_VALUED).operands
        folder = operands[-1] if operands else "."
        if subcommand == "clone" and len(operands) == 1:
            folder = folder.rstrip("/").removesuffix(".git").rstrip("/")
            folder = folder.replace(":", "/").rpartition("/")[2]
        call.analysis.make_folder(call.path(folder))
    places = [call.path(name) for name in (names if len(names) == 2 else [folder, *names])]
    if UNKNOWN in places:
        return []
    places = [os.path.normpath(place) for place in places]
    # In the copy of a linked worktree, the file .git still points at the repository.
    for copy, original in call.analysis.copies.items():
        is_inside = any(f"{place}{os.sep}".startswith(f"{copy}{os.sep}") for place in places)
        if is_inside and os.path.isfile(os.path.join(original, ".git")):
            places.append(os.path.normpath(original))
    return places


def _root(folder: str) -> str:
    while UNKNOWN not in folder and not os.path.exists(os.path.join(folder, ".git")):
        parent = os.path.dirname(folder)
        folder = UNKNOWN if parent == folder else parent
    return folder


def _alias(call: ProgramCall, given: ParsedArgs, name: str) -> str | None:
    for setting in reversed(given.values("-c")):
        key, _, value = setting.partition("=")
        if key.lower() == f"alias.{name.lower()}":
            return value
    if not call.analysis.spend(2000):
        return None
    from tierkeep.workspace import processes
    from tierkeep.workspace.errors import Refusal

    where = [f"--git-dir={folder}" for folder in given.values("--git-dir")]
    try:
        answer = processes.run(
            ["git", *where, "config", "--get", f"alias.{name}"],
            cwd=call.scope.cwd if os.path.isdir(call.scope.cwd) else call.analysis.context.cwd,
            extra_env=call.analysis.context.env,
            timeout=2,
        )
    except (Refusal, ValueError):
        return None
    return os.fsdecode(answer.stdout).strip() or None


def _shell_alias(call: ProgramCall, text: str, args: list[str]) -> None:
    # An alias that calls itself would otherwise be followed to the depth limit.
    marker = "alias:" + text.replace(" ", "")
    if marker in call.scope.variables:
        call.mark_opaque()
        return
    call.scope = call.scope.assign(marker, "")
    root = _root(call.scope.cwd)
    folder = "" if UNKNOWN in root else root
    script = f'{text} "$@"' if args else text
    call.output = call.run_shell(script, ["git", *args], call.stdin, folder)


def _split(alias: str) -> list[str]:
    import shlex

    try:
        return shlex.split(alias)
    except ValueError:
        return alias.split()


HANDLERS = {"git": _git, "hub": _git}
