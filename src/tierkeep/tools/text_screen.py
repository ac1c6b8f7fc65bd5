"""Refusing text that must not be stored: credentials, and characters that nobody can see."""

from __future__ import annotations

from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text import credentials, hidden_characters

# An argument of this name is any JSON: its keys are the caller's, and blank text is data.
_DATA = "value"


def screen(value: object, path: str = "", *, is_data: bool = False) -> None:
    """`value` has passed its schema, so its depth is bounded."""
    if isinstance(value, dict):
        for name, item in value.items():
            if is_data:
                screen(name, f"a key of {path}", is_data=True)
            inner = f"{path}.{name[:60]}" if path else name
            screen(item, inner, is_data=is_data or name == _DATA)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            screen(item, f"{path}[{index}]", is_data=is_data)
    elif not isinstance(value, str):
        return
    elif found := credentials.find(value):
        raise Refusal(
            f"Nothing was written: `{path}` holds {found[0]}, at character {found[1] + 1}. "
            "Say where the credential is kept, such as the name of a variable, and leave it out."
        )
    elif found := hidden_characters.find(value):
        raise Refusal(
            f"Nothing was written: `{path}` holds the hidden character {found[0]}, at character "
            f"{found[1] + 1}. Send the text again without it."
        )
    elif value and not is_data and not value.strip():
        raise Refusal(f"Nothing was written: `{path}` is blank. Give it text, or leave it out.")
