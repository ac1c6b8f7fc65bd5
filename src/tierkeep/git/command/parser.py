"""Reads a git command as git will: its folder, settings, aliases and abbreviated options."""

from __future__ import annotations

import os
import shlex
from dataclasses import dataclass, field
from functools import cached_property

from tierkeep.git.client import GitClient
from tierkeep.shell.programs import git_reads
from tierkeep.shell.programs.options import ParsedArgs, expand_abbreviations
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo, find_root
from tierkeep.workspace.text.sanitizer import one_line

_MAX_ALIASES = 10
_HARMLESS_OPTIONS = (
    "--no-pager", "-P", "--no-optional-locks", "--no-advice", "--no-replace-objects",
    "--literal-pathspecs", "--glob-pathspecs", "--noglob-pathspecs", "--icase-pathspecs",
)  # fmt: skip
# For each verb, its short options that take a value, and those that may have one attached.
_SHORT_OPTIONS = {
    "add": ("", ""), "am": ("-C -p", "-S"), "branch": ("-u", ""), "checkout": ("-b -B", ""),
    "cherry-pick": ("-m -X", "-S"), "clean": ("-e", ""), "clone": ("-b -o -c -u -j", ""),
    "commit": ("-m -F -C -c -t", "-S -u"), "config": ("-f -t", ""), "fetch": ("-o -j", ""),
    "merge": ("-m -F -s -X", "-S"), "pull": ("-s -X -o", "-S -r -j"), "push": ("-o", ""),
    "rebase": ("-s -X -x -C", "-S -r"), "reset": ("", ""), "restore": ("-s", ""),
    "revert": ("-m -X", "-S"), "rm": ("", ""), "switch": ("-c -C", ""), "tag": ("-m -F -u", "-n"),
}  # fmt: skip
# Git does not list the options of a verb that has actions, such as `stash push`.
_OTHER_VALUED = "-m --message -b -B --reason --ref --depth --name --reference --branch"


@dataclass
class GitCommand:
    """`before` has the options before the verb, and `settings` those of them that `-c` gives."""

    git: GitClient
    folder: str
    before: list[str]
    verb: str
    args: list[str]
    stdin: bytes = b""
    settings: dict[str, str] = field(default_factory=dict)
    is_shell_alias: bool = False

    @property
    def words(self) -> list[str]:
        return [*self.before, self.verb, *self.args]

    @cached_property
    def options(self) -> ParsedArgs:
        """The options under their full names, as this very git knows them."""
        if self.verb not in _SHORT_OPTIONS:
            return ParsedArgs(self.args, _OTHER_VALUED)
        has_long = any(word.startswith("--") and word != "--" for word in self.args)
        listed = (
            self.git.query(self.verb, "--git-completion-helper-all").split() if has_long else []
        )
        valued, attached = _SHORT_OPTIONS[self.verb]
        valued = " ".join([valued, *[name[:-1] for name in listed if name.endswith("=")]])
        names = [name.removesuffix("=") for name in listed if name != "--"]
        return ParsedArgs(expand_abbreviations(self.args, names), valued, attached)

    @property
    def action(self) -> str:
        """The word after a verb such as `stash` or `worktree`."""
        return "".join(self.options.operands[:1])

    @property
    def only_reads(self) -> bool:
        return not self.is_shell_alias and git_reads.only_reads(self.verb, self.args)

    @property
    def editors(self) -> dict[str, str]:
        """The variables for editors that `-c` names. Any other editor leaves the text as it is."""
        names = {"sequence.editor": "GIT_SEQUENCE_EDITOR", "core.editor": "GIT_EDITOR"}
        given = {name: self.settings.get(key, "") for key, name in names.items()}
        return {name: text for name, text in given.items() if text not in ("", "true", ":", "cat")}

    def __str__(self) -> str:
        return one_line(shlex.join(["git", self.verb, *self.args]), 200)


def _client(folder: str) -> GitClient:
    root = find_root(folder) if os.path.isdir(folder) else None
    if root is None:
        raise Refusal(f"Nothing was done: {one_line(folder)} is no folder of a git repository.")
    return GitClient(Repo(root))


def _take_options(words: list[str], folder: str, before: list[str]) -> tuple[list[str], str]:
    """Move the options before the verb to `before`. Returns the rest, and the folder after `-C`."""
    while words and words[0].startswith("-"):
        option, *words = words
        if option in ("-C", "-c") and words:
            value, *words = words
            folder = os.path.join(folder, value) if option == "-C" else folder
            before += [option, value] if option == "-c" else []
        elif option in _HARMLESS_OPTIONS:
            before.append(option)
        elif option in ("--version", "-v", "--help", "-h"):
            return ["version" if "v" in option else "help", *words], folder
        elif option not in ("-p", "--paginate"):
            raise Refusal(
                f"Nothing was done: {one_line(option, 60)} cannot come before the verb. To work in "
                "another worktree or a submodule, give its folder as `cwd`."
            )
    return words, folder


def parse(words: list[str], folder: str, stdin: str = "") -> GitCommand:
    """`folder` is where git starts. Raises Refusal for a command that git would not know."""
    words, before = words[words[:1] == ["git"] :], list[str]()
    for _ in range(_MAX_ALIASES):
        words, folder = _take_options(words, folder, before)
        if not words:
            raise Refusal('Give git\'s arguments, such as {"args": ["switch", "-c", "fix"]}.')
        pairs = [word.partition("=") for word in before if not word.startswith("-")]
        command = GitCommand(_client(folder), os.path.realpath(folder), before, words[0], words[1:])
        command.settings = {key.lower(): value for key, _, value in pairs}
        command.stdin = stdin.encode(errors="replace")
        verb, key = command.verb, f"alias.{command.verb.lower()}"
        if (
            verb in git_reads.BUILT_IN
            or verb in command.git.query("--list-cmds=main,others").split()
        ):
            return command
        if not (alias := command.settings.get(key) or command.git.config(key)):
            raise Refusal(f"Nothing was done: git has no command '{one_line(verb, 60)}'.")
        if alias.startswith("!"):
            command.is_shell_alias = True
            return command
        try:
            words = shlex.split(alias) + command.args
        except ValueError:
            break
    raise Refusal(f"Nothing was done: git's alias '{one_line(words[0], 60)}' cannot be expanded.")
