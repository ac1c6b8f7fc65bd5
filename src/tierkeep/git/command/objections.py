"""What can be said against a git command before it runs. The hook and the tool both ask.

A violation is `final` if nobody can allow it, and otherwise is put to a person. What only running
the command shows is found afterwards, by `verification.py`.
"""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator

from tierkeep import shell
from tierkeep.git import authorship, push_checks
from tierkeep.git.command.parser import GitCommand
from tierkeep.guard.call_check import find_violations
from tierkeep.guard.paths import PathGuard
from tierkeep.guard.violation import Violation
from tierkeep.workspace import files
from tierkeep.workspace.text.sanitizer import one_line

# These verbs are local, and the safety net can take them back.
_UNDOABLE = """
    add am apply bisect branch checkout cherry-pick clean clone commit fetch init merge mv notes
    pull rebase rerere reset restore revert rm stage stash switch symbolic-ref tag update-index
    update-ref
"""
# The same for some actions of other verbs.
_UNDOABLE_ACTIONS = {
    "remote": ("add",),
    "submodule": ("add", "init", "update", "sync", "set-branch", "foreach"),
    "worktree": ("add", "remove", "lock", "unlock"),
    "lfs": ("pull", "fetch", "checkout", "track", "untrack"),
}
_PRUNES = ("gc", "prune", "repack", "reflog", "maintenance")
# Settings that start no program, and change neither where git looks nor what it checks.
_HARMLESS_SETTINGS = (
    "advice.", "alias.", "author.", "color.", "committer.", "user.", "log.", "status.", "pull.",
    "rebase.", "rerere.", "commit.gpgsign", "commit.cleanup", "tag.gpgsign", "core.autocrlf",
    "core.commentchar", "core.editor", "core.eol", "core.filemode", "core.longpaths", "core.pager",
    "core.quotepath", "core.safecrlf", "diff.algorithm", "diff.renames", "init.defaultbranch",
    "merge.conflictstyle", "merge.ff", "merge.renames", "protocol.file.allow", "push.default",
    "push.autosetupremote", "sequence.editor",
)  # fmt: skip
_REDIRECTS_HOOKS = ("core.hookspath", "hook.", "include.", "includeif.")
# These options name a program that git is to run, which the shell analysis does not follow.
_PROGRAM_OPTIONS = ("--upload-pack", "--receive-pack", "--template")
_HOOKS_MUST_RUN = "Fix what a hook objects to, or ask the person."


def refuse(command: GitCommand, reason: str) -> Violation:
    violation = Violation("deny", "git", f"git {command.verb}", reason)
    violation.final = True
    return violation


def ask(command: GitCommand, what: str) -> Violation:
    """`what` completes "This ...", such as "pushes a tag"."""
    return Violation("ask", "git", str(command), f"`{command}` {what}, so a person must agree.")


def _settings(command: GitCommand) -> Iterator[Violation]:
    options = command.options
    given = [*command.settings]
    if command.verb == "clone":
        given += [text.partition("=")[0].lower() for text in options.values("-c --config")]
    stored = [word.lower() for word in options.operands] if command.verb == "config" else []
    if any(
        key.startswith(_REDIRECTS_HOOKS)
        for key in [*given, *([] if command.only_reads else stored)]
    ):
        yield refuse(command, f"That setting could switch git's hooks off. {_HOOKS_MUST_RUN}")
    elif other := next((key for key in given if not key.startswith(_HARMLESS_SETTINGS)), None):
        yield ask(command, f"runs with the setting {one_line(other, 60)}")
    names = [name for name, _ in options.given if len(name) > 3]
    if (
        any(full.startswith(name) for name in names for full in _PROGRAM_OPTIONS)
        and command.verb != "commit"
    ):
        yield ask(command, "names a program or a template for git to use")


def _skips_hooks(command: GitCommand) -> bool:
    return command.options.has("--no-verify --no-post-rewrite") or (
        command.verb in ("commit", "am") and command.options.has("-n")
    )


def _sets_tracking(command: GitCommand) -> bool:
    key = next((word for word in command.options.operands if word not in ("set", "unset")), "")
    is_local = command.options.has_only("--local --unset --replace-all")
    return is_local and key.startswith("branch.") and key.lower().endswith((".remote", ".merge"))


def _verb(command: GitCommand) -> Iterator[Violation]:
    verb, options = command.verb, command.options
    if _skips_hooks(command):
        yield refuse(command, f"Git's hooks cannot be skipped. {_HOOKS_MUST_RUN}")
    elif verb in ("send-pack", "http-push") or (verb == "subtree" and "push" in command.args):
        yield refuse(command, f"git {verb} would push unchecked. Use git push.")
    elif verb in ("push", "reflog", "update-ref") and any(
        "refs/tierkeep" in w for w in command.args
    ):
        yield refuse(
            command, "refs/tierkeep holds discarded work, which is never pushed or expired."
        )
    elif verb == "config":
        yield from [] if _sets_tracking(command) else [ask(command, "changes git's configuration")]
    elif verb in _PRUNES or command.action == "prune":
        yield ask(command, "prunes, which cannot be taken back")
    elif verb == "remote" and (command.action != "add" or options.has("--mirror")):
        yield ask(command, "changes a remote's configuration")
    elif verb == "push":
        yield from _push(command)
    elif verb not in _UNDOABLE.split() and command.action not in _UNDOABLE_ACTIONS.get(verb, ()):
        yield ask(command, "is not known to be safe, and may not be undone")


def _discards_in_submodules(command: GitCommand) -> bool:
    """The safety net copies no file from inside a submodule."""
    options = command.options
    reaches = command.verb in ("submodule", "rm") or options.has("--recurse-submodules")
    if not options.has("-f --force --hard --discard-changes"):
        return False
    if not os.path.exists(command.git.repo.path(".gitmodules")):
        return False
    if not (reaches or command.git.config("submodule.recurse") == "true"):
        return False
    return bool(
        command.git.query("submodule", "--quiet", "foreach", "--recursive", "git status -s")
    )


def _push(command: GitCommand) -> Iterator[Violation]:
    """This goes by the words alone. The tool asks the remote what would really be sent."""
    git, options = command.git, command.options
    specs = [spec.removeprefix("+") for spec in options.operands[1:]]
    if options.has("-d --delete --prune --mirror") or any(
        s.startswith(":") and s != ":" for s in specs
    ):
        yield ask(command, "deletes on the remote")
    elif (
        options.has("--tags --follow-tags")
        or any(spec == "tag" or "refs/tags/" in spec for spec in specs)
        or git.object_ids(
            [f"refs/tags/{spec.partition(':')[0]}" for spec in specs if spec.isprintable()]
        )
    ):
        yield ask(command, "pushes a tag, which may set off a release")
    elif options.has("--exec") or options.value("--recurse-submodules") in ("on-demand", "only"):
        yield ask(command, "sends what cannot be checked here")
    elif options.has("-f --force --force-with-lease") or any("+" in s for s in options.operands):
        source, _, target = (specs or ["HEAD"])[0].partition(":")
        name = (
            (target or source).removeprefix("refs/heads/").replace("HEAD", git.branch() or "HEAD")
        )
        tracking = (
            f"{command.action}/{name}"
            if specs
            else git.query("rev-parse", "--abbrev-ref", "@{push}")
        )
        old = git.find_commit(f"refs/remotes/{tracking}")
        # The tool refuses to overwrite commits that the branch never had, so nobody is asked.
        new = git.find_commit(source) if old and push_checks.has_seen(git, source, old) else None
        if old and new and authorship.overwrites_others(git, tracking, old, new):
            yield ask(command, "overwrites commits that somebody else wrote")


def _rewritten(command: GitCommand) -> list[str]:
    """The commits that an amend or a rebase replaces, as arguments of `git log`."""
    options, git = command.options, command.git
    if command.verb == "commit" and options.has("--amend"):
        return ["HEAD", "--not", "HEAD^@"]
    if (
        command.verb != "rebase"
        or git.in_progress()
        or options.has("--abort --continue --skip --quit")
    ):
        return []
    operands = ["@{-1}" if word == "-" else word for word in options.operands]
    if options.has("--root"):
        return [*filter(None, [git.find_commit("".join(operands[:1]) or "HEAD")])]
    base, tip = map(git.find_commit, [*operands, *["@{upstream}", "HEAD"][len(operands) :]][:2])
    return [f"{base}..{tip}"] if base and tip else []


def _rewrites(command: GitCommand, guard: PathGuard) -> Iterator[Violation]:
    if revisions := _rewritten(command):
        pushed = authorship.pushed_commits(command.git, revisions)
        if not all(commit.is_own for commit in pushed):
            yield ask(command, "rewrites pushed commits that somebody else wrote")
        elif pushed and guard.policy.protects_branch(command.git.branch() or ""):
            yield ask(command, "rewrites pushed commits of a protected branch")


def _to_do_commands(command: GitCommand) -> list[str]:
    """The commands that a rebase which has stopped has yet to run."""
    if command.verb != "rebase" or not command.options.has("--continue --skip"):
        return []
    data = files.read(f"{command.git.git_dir}/rebase-merge/git-rebase-todo") or b""
    steps = [line.split(None, 1) for line in os.fsdecode(data).splitlines()]
    return list(dict.fromkeys(step[1] for step in steps if step[1:] and step[0] in ("x", "exec")))


def runs_commands(command: GitCommand) -> bool:
    """Whether git will run a program of the caller's, which may change any file."""
    options = command.options
    executes = command.verb == "rebase" and (
        options.has("-x --exec") or bool(_to_do_commands(command))
    )
    is_loop = (command.verb, command.action) in (("bisect", "run"), ("submodule", "foreach"))
    return executes or is_loop or command.is_shell_alias or bool(command.editors)


def _effects(command: GitCommand, guard: PathGuard) -> list[Violation]:
    """Judge the files that the command names, and the commands that git would run for it."""
    words = ["git", *command.words]
    lines = [
        shlex.join(words),
        *[shlex.join(["sh", "-c", text]) for text in _to_do_commands(command)],
    ]
    try:
        context = shell.Context(command.folder, os.environ, guard.protected_files_under)
        effects = shell.effects("\n".join(lines), context)
    except shell.TooComplex as error:
        return [refuse(command, f"This was not checked, because {error}.")]
    effects.git = [change for change in effects.git if change.words != command.words]
    if command.verb in ("checkout", "restore", "rm"):
        effects.writes = []  # Resolving a conflict so is fine, which only the outcome shows.
    return find_violations(effects, guard)


def find(command: GitCommand, guard: PathGuard) -> list[Violation]:
    found = [*_settings(command), *_effects(command, guard)]
    if not (command.only_reads or command.is_shell_alias):
        found += [*_verb(command), *_rewrites(command, guard)]
        if _discards_in_submodules(command):
            found.append(ask(command, "can discard changes in a submodule, which cannot be kept"))
    if "GIT_SEQUENCE_EDITOR" in command.editors and command.options.has("-x --exec"):
        found.append(ask(command, "lets an editor change the commands that it will run"))
    return sorted(found, key=lambda violation: not violation.final)
