"""Importing by name, for tables whose entries are too slow to import all at once."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def import_by_name(name: str) -> Any:
    """Return the object that `package.module.attribute` names, relative to `tierkeep`.

    Neither mypy nor import-linter sees such a name, so tests/test_named_handlers.py checks them.
    """
    module, _, attribute = name.rpartition(".")
    return getattr(__import__(f"tierkeep.{module}", fromlist=[attribute]), attribute)
