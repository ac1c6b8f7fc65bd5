"""Whether a deed meets a rule's conditions. A condition is a pair: its kind, and its terms."""

from __future__ import annotations

from tierkeep.governance.searching import Searcher
from tierkeep.governance.undecided import Undecided, every, some
from tierkeep.policy.model import starred

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from tierkeep.governance.deed import Deed
    from tierkeep.policy.compiled import PathsTest

    Test = Callable[[Any, Deed, Searcher], bool]


def conditions(tool: str = "", command: str = "", paths: list[str] | None = None) -> list[Any]:
    """Conditions made with no library, which can be stored as JSON. All that are given must hold.

    `tool` is a name in which a star stands for any text. `command` is a program and some of its
    words. `paths` are files or folders from the root, of which the deed must change one.
    """
    when: list[Any] = [["tool", [tool]]] if tool else []
    if command.split():
        when.append(["command", [command.split()]])
    if paths:
        steps = [path.replace("\\", "/").split("/") for path in paths]
        when.append(["under", ["/".join([s for s in one if s not in ("", ".")]) for one in steps]])
    return when


def _tool(patterns: list[str], deed: Deed, _: Searcher) -> bool:
    for pattern in patterns:
        pattern = pattern.lower().replace("/", "-")
        if pattern in deed.spellings:
            return True
        if "*" in pattern and any(starred(pattern, name) for name in deed.spellings):
            return True
    return False


def _agent(patterns: list[str], deed: Deed, _: Searcher) -> bool:
    return any(starred(pattern.lower(), deed.agent.lower()) for pattern in patterns)


def _command(commands: list[list[str]], deed: Deed, _: Searcher) -> bool:
    if deed.command is None and not deed.effects.git:
        return False
    from tierkeep.governance import programs

    return some(lambda words: programs.runs(words, deed.effects), commands)


def _effect(effects: list[str], deed: Deed, _: Searcher) -> bool:
    if "delete" in effects:
        from tierkeep.governance import programs

        if deed.removes or programs.removes(deed.effects):
            return True
    done = ["delete" if edit.action == "delete" else "write" for edit in deed.edits]
    done += ["git"] * bool(deed.effects.git)
    return any(effect in done for effect in effects)


def _paths(terms: PathsTest, deed: Deed, searcher: Searcher) -> bool:
    if not (deed.edits or deed.named):
        return False
    from tierkeep.governance import touching

    return touching.holds(terms, deed, searcher.deadline)


def _under(paths: list[str], deed: Deed, _: Searcher) -> bool:
    from tierkeep.governance import touching

    return touching.is_under(paths, deed)


def _argument(test: dict[str, Any], deed: Deed, searcher: Searcher) -> bool:
    from tierkeep.governance import arguments

    return arguments.holds(test, deed.arguments, searcher)


def _fields(terms: dict[str, Any], deed: Deed, searcher: Searcher) -> bool:
    from tierkeep.governance import fields

    return fields.holds(terms, deed, searcher)


def _spends(terms: dict[str, Any], deed: Deed, _: Searcher) -> bool:
    from tierkeep.governance import spending

    return spending.is_over(terms, deed.arguments)


_TESTS: dict[str, Test] = {
    "tool": _tool,
    "agent": _agent,
    "command": _command,
    "effect": _effect,
    "paths": _paths,
    "under": _under,
    "argument": _argument,
    "fields": _fields,
    "spends": _spends,
    "kind": lambda kinds, deed, _: deed.kind in kinds,
    "words": lambda words, deed, _: not deed.words.isdisjoint(words.split()),
    "name": lambda regex, deed, by: some(lambda name: by.finds(regex, name), deed.spellings),
    "any": lambda ways, deed, by: some(lambda when: meets(when, deed, by), ways),
    "unless": lambda when, deed, by: not meets(when, deed, by),
}


def meets(when: list[Any], deed: Deed, searcher: Searcher) -> bool:
    """Raises Undecided."""
    return every(lambda condition: _TESTS[condition[0]](condition[1], deed, searcher), when)


def holds(when: list[Any], deed: Deed) -> bool:
    """What cannot be decided counts as met."""
    try:
        return meets(when, deed, Searcher())
    except Undecided:
        return True
