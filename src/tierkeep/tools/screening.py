"""Refusing text that must not be stored: credentials, and characters that nobody can see."""

from __future__ import annotations

from tierkeep.secrets import credentials, hidden
from tierkeep.workspace.errors import Refusal


def screen(value: object, path: str = "") -> None:
    """`value` has passed its schema, so its keys and its depth are known."""
    if isinstance(value, dict):
        for name, item in value.items():
            screen(item, f"{path}.{name}" if path else name)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            screen(item, f"{path}[{index}]")
    elif not isinstance(value, str):
        return
    elif found := credentials.find(value):
        raise Refusal(
            f"Nothing was written: `{path}` holds {found[0]}, at character {found[1] + 1}. "
            "Say where the credential is kept, such as the name of a variable, and leave it out."
        )
    elif found := hidden.find(value):
        raise Refusal(
            f"Nothing was written: `{path}` holds the hidden character {found[0]}, at character "
            f"{found[1] + 1}. Send the text again without it."
        )
    elif value and not value.strip():
        raise Refusal(f"Nothing was written: `{path}` is blank. Give it text, or leave it out.")
