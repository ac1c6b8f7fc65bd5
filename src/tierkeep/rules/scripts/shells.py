"""Builds the command line for a step's script, which loads each value from a file to a variable."""

from __future__ import annotations

import os
import shutil

from tierkeep.rules.scripts.expressions import to_text
from tierkeep.workspace import files
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import quote


def variable_name(index: int) -> str:
    return f"tierkeep_value_{index}"


def _candidates(shell: str) -> list[str]:
    if shell == "pwsh":
        return ["pwsh", "powershell"]
    git = shutil.which("git") if os.name == "nt" else None
    if git is None:
        return [shell]
    # The bash on Windows' PATH starts WSL, which is another system, so Git's bash comes first.
    git_root = os.path.dirname(os.path.dirname(git))
    return [os.path.join(top, "bin", f"{shell}.exe") for top in (git_root, f"{git_root}/..")] + [
        shell
    ]


def find_shell(shell: str) -> str:
    if found := next(filter(None, map(shutil.which, _candidates(shell))), None):
        return found
    raise Refusal(f"{shell} is not installed. A person can install it, or give the step a `shell`")


def _pwsh_literal(path: str) -> str:
    word = quote(path, powershell=True)
    return word if word[0] == "'" else f"'{word}'"


def _pwsh_arguments(script: str, paths: list[str], values: list[object]) -> list[str]:
    lines = ["try { [Console]::OutputEncoding = [Text.UTF8Encoding]::new($false) } catch {}"]
    for index, path in enumerate(paths):
        cast = "[double]" if type(values[index]) in (int, float) else ""
        read = f"[IO.File]::ReadAllText({_pwsh_literal(path)})"
        lines.append(f"${variable_name(index)} = {cast}{read}")
    return ["-NoProfile", "-NonInteractive", "-Command", "; ".join(lines) + f"\n{script}"]


def _posix_arguments(script: str, paths: list[str], folder: str) -> list[str]:
    prelude = ""
    for index, path in enumerate(paths):
        # The dot stops `$(...)` from dropping the newlines at the end of a value.
        name, word = variable_name(index), quote(path, powershell=False)
        prelude += f"{name}=$(cat {word}; echo .); {name}=${{{name}%.}}; "
    files.write_new(f"{folder}/step", (prelude + script).encode(errors="replace"), durable=False)
    return [f"{folder}/step"]


def build_command(shell: str, script: str, values: list[object], folder: str) -> list[str]:
    """Values go to files in the temporary `folder`, as they may not fit in the environment."""
    paths = [f"{folder}/{index}" for index in range(len(values))]
    for path, value in zip(paths, values, strict=True):
        files.write_new(
            path, to_text(value).replace("\0", "").encode(errors="replace"), durable=False
        )
    arguments = (
        _pwsh_arguments(script, paths, values)
        if shell == "pwsh"
        else _posix_arguments(script, paths, folder)
    )
    return [find_shell(shell), *arguments]
