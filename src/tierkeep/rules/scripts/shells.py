"""Starting a step's script. It finds each value in a variable, which is filled from a file."""

from __future__ import annotations

import os
import shutil

from tierkeep.rules.scripts.expressions import to_text
from tierkeep.workspace import files
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import quote


def variable_name(index: int) -> str:
    return f"tierkeep_value_{index}"


def _places(shell: str) -> list[str]:
    if shell == "pwsh":
        return ["pwsh", "powershell"]
    git = shutil.which("git") if os.name == "nt" else None
    if git is None:
        return [shell]
    # The bash on Windows' own path is a door to another system, so Git's comes first.
    above = os.path.dirname(os.path.dirname(git))
    return [os.path.join(top, "bin", f"{shell}.exe") for top in (above, f"{above}/..")] + [shell]


def _program(shell: str) -> str:
    if found := next(filter(None, map(shutil.which, _places(shell))), None):
        return found
    raise Refusal(f"{shell} is not installed. A person can install it, or give the step a `shell`")


def _literal(path: str) -> str:
    word = quote(path, powershell=True)
    return word if word[0] == "'" else f"'{word}'"


def _pwsh(script: str, paths: list[str], values: list[object]) -> list[str]:
    lines = ["try { [Console]::OutputEncoding = [Text.UTF8Encoding]::new($false) } catch {}"]
    for index, path in enumerate(paths):
        cast = "[double]" * (type(values[index]) in (int, float))
        read = f"[IO.File]::ReadAllText({_literal(path)})"
        lines.append(f"${variable_name(index)} = {cast}{read}")
    return ["-NoProfile", "-NonInteractive", "-Command", "; ".join(lines) + f"\n{script}"]


def _posix(script: str, paths: list[str], folder: str) -> list[str]:
    opening = ""
    for index, path in enumerate(paths):
        # The dot keeps the line breaks at a value's end.
        name, word = variable_name(index), quote(path, powershell=False)
        opening += f"{name}=$(cat {word}; echo .); {name}=${{{name}%.}}; "
    files.write_new(f"{folder}/step", (opening + script).encode(errors="replace"), durable=False)
    return [f"{folder}/step"]


def build_command(shell: str, script: str, values: list[object], folder: str) -> list[str]:
    """`folder` is a temporary one. Files hold values too large for the environment."""
    paths = [f"{folder}/{index}" for index in range(len(values))]
    for path, value in zip(paths, values, strict=True):
        files.write_new(
            path, to_text(value).replace("\0", "").encode(errors="replace"), durable=False
        )
    rest = _pwsh(script, paths, values) if shell == "pwsh" else _posix(script, paths, folder)
    return [_program(shell), *rest]
