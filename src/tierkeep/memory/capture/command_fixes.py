"""Recognises a command that worked as another form of one that failed, and words the lesson."""

from __future__ import annotations

import os
import shlex

from tierkeep.memory.command_lessons import close_assignments
from tierkeep.shell.outcome import job_length

# Within each group, one program does another's job.
_ALIKE = (
    "npm pnpm yarn bun", "npx pnpx bunx", "python python3 py", "pip pip3 pipx", "mvn mvnw",
    "gradle gradlew", "docker podman docker-compose", "sh bash zsh", "make gmake", "node tsx bun",
)  # fmt: skip
# These options change only what is printed.
_COSMETIC = (
    "-q",
    "-qq",
    "-v",
    "-vv",
    "-vvv",
    "-s",
    "-x",
    "--quiet",
    "--verbose",
    "--silent",
    "--tb",
)
# With one of these a command does less, or passes over a check, so that it works says nothing.
_DOES_LESS = (
    "-h", "--help", "-V", "--version", "--dry-run", "--list", "--collect-only", "--co", "-k", "-t",
    "-m", "-run", "-short", "--grep", "--filter", "--deselect", "--ignore", "--exclude", "--lf",
    "--exit-zero", "--fix", "--testNamePattern", "--testPathPattern", "--passWithNoTests",
    "--force", "--force-with-lease", "--no-verify", "--insecure", "--break-system-packages",
)  # fmt: skip
_SKIPS = ("--skip", "-Dskip", "-Dmaven.test.skip")
_SETUP = ("cd", "export", "source", ".", "set", "unset", "nvm")
_SECRET_NAMES = ("TOKEN", "SECRET", "PASSWORD", "PASSWD", "PWD", "KEY", "AUTH", "CREDENTIAL")
# Programs take a password or a header with these, as in `mysql -pX` and `curl -u user:X`.
_SECRET_OPTIONS = ("-p", "-u", "-a", "-H", "--user", "--header", "--pass")
MAX_LENGTH = 300


class Command:
    """A command line as its last program call, and the words that come before that program."""

    def __init__(self, before: list[str], words: list[str]) -> None:
        self.before = before
        self.words = words

    def __str__(self) -> str:
        return " ".join([*self.before, *self.words])


def _name(word: str) -> str:
    return word.replace("\\", "/").rpartition("/")[2].lower().removesuffix(".exe")


def _option(word: str) -> str:
    return word.partition("=")[0]


def _steps(text: str) -> list[list[str]] | None:
    """The words of each step, without pipes and redirections. None if the line is not so simple."""
    lexer = shlex.shlex(close_assignments(text).replace("2>&1", " "), posix=False)
    lexer.whitespace_split, lexer.commenters = True, ""
    steps: list[list[str]] = [[]]
    is_output = False
    for word in lexer:
        if word in ("||", "&") or word.startswith("<<"):
            return None
        is_output = is_output or word.lstrip("12&")[:1] in ("|", ">")
        if not is_output and word not in ("&&", ";"):
            steps[-1].append(word.removesuffix(";"))
        if word == "&&" or word.endswith(";"):
            steps, is_output = [*steps, []], False
    return [step for step in steps if step]


def parse(text: str, root: str) -> Command | None:
    """None for a line that does several things, or that could not be saved."""
    try:
        steps = _steps(text) if len(text) <= MAX_LENGTH and "\n" not in text.strip() else None
    except ValueError:  # A quote is not closed.
        return None
    if not steps or any(step[0] not in _SETUP and "=" not in step[0] for step in steps[:-1]):
        return None
    before: list[str] = []
    for step in steps[:-1]:
        if step[0] == "cd" and os.path.isabs(folder := " ".join(step[1:]).strip("'\"")):
            step = ["cd", shlex.quote(os.path.relpath(folder, root))]
        if step != ["cd", "."]:
            # In PowerShell, nothing runs after an assignment and `&&`.
            before += [*step[:-1], f"{step[-1]};"] if step[0][0] == "$" else [*step, "&&"]
    words = [word for word in steps[-1] if _option(word) not in _COSMETIC]
    start = next((at for at, word in enumerate(words) if "=" not in word), None)
    return None if start is None else Command(before + words[:start], words[start:])


def _may_have_secret(words: list[str]) -> bool:
    """Whether a variable or an option has a value that could be one. A small number is none."""
    for word, following in zip(words, [*words[1:], ""], strict=True):
        name, equals, value = word.partition("=")
        if name[:2] in _SECRET_OPTIONS:
            name, value = name[:2], word[2:]
        if not (equals or value) and word.startswith("-") and not following.startswith("-"):
            value = following
        is_named = name in _SECRET_OPTIONS or any(part in name.upper() for part in _SECRET_NAMES)
        if is_named and value and not (value.isdigit() and len(value) <= 2):
            return True
    return False


def _are_alike(one: str, other: str) -> bool:
    one, other = _name(one).rstrip("0123456789."), _name(other).rstrip("0123456789.")
    return one == other or any({one, other} <= set(group.split()) for group in _ALIKE)


def _operands(arguments: list[str], new_words: set[str]) -> list[str]:
    """The arguments that say what to do. A word after a new option is that option's value."""
    return [
        word
        for before, word in zip(["", *arguments], arguments, strict=False)
        if not word.startswith("-")
        and word not in ("run", "compose")
        and not (before.startswith("-") and before in new_words and word in new_words)
    ]


def _starts_a_program(words: list[str]) -> bool:
    """Whether the word after these is run, as after `uv run`, and not as after `pip install`."""
    if len(words) <= 1 or words[0] in ("env", "sudo", "timeout") or words[-1] in ("-m", "--"):
        return True
    return words[1] in ("run", "exec", "x", "dlx")


def lesson(failed: Command, worked: Command) -> tuple[str, str] | None:
    """Return `avoid` and `instead` if the second command does the same job in another way."""
    program, *arguments = failed.words
    changed = {*failed.words} ^ {*worked.words}
    for at, word in enumerate(worked.words):
        others = worked.words[at + 1 :]
        if _are_alike(program, word) and _operands(arguments, changed) == _operands(
            others, changed
        ):
            break
    else:
        return None
    if not _starts_a_program(worked.words[:at]):
        return None
    added = [_option(word) for word in {*others} - {*arguments}]
    does_less = any(option in _DOES_LESS or option.startswith(_SKIPS) for option in added)
    if does_less or str(failed) == str(worked):
        return None
    # A step such as `cd` cannot be part of `avoid`, so there must be more to tell them apart by.
    dropped = [word for word in failed.before if "=" in word and word not in worked.before]
    assignments = [word.removeprefix("$env:").removesuffix(";") for word in dropped]
    if failed.words == worked.words and not assignments and {*worked.before} <= {*failed.before}:
        return None
    avoid, instead = failed.words, worked.words
    if arguments == others:  # The arguments were not the trouble, so the lesson holds for any.
        length = job_length(failed.words)
        avoid, instead = avoid[:length], instead[: at + length]
    avoid, instead = [*assignments, *avoid], [*worked.before, *instead]
    if _may_have_secret(avoid) or _may_have_secret(instead):
        return None
    return " ".join(avoid), " ".join(instead)
