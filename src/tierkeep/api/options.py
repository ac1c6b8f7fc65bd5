"""The options of the `aware` decorator, which are checked when a tool is defined."""

from __future__ import annotations

import inspect
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tierkeep.workspace.errors import Refusal

RestateFunction = Callable[[Any, str], Any]
_OPEN_DICT = re.compile(r"dict|dict\[str, ?(any|object)\]")


def check_seconds(name: str, value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, (int, float)) or not 0 < value < math.inf:
        raise Refusal(f"`{name}` must be a number of seconds above 0.")


def is_error(result: Any) -> bool:
    """Whether a result reports an error, in MCP's way or with a dictionary's `error` key."""
    if isinstance(result, Mapping):
        return bool(result.get("error") or result.get("isError"))
    return getattr(result, "is_error", None) is True


def _in_text(result: Any, note: str) -> str:
    return f"[{note}]" if result is None else f"[{note}]\n{result}"


def _in_dictionary(result: Any, note: str) -> dict[str, object]:
    return {**(result or {}), "tierkeep": note}


def _in_either(result: Any, note: str) -> object:
    return _in_dictionary(result, note) if isinstance(result, dict) else _in_text(result, note)


def _restate_for(name: str, returns: object) -> RestateFunction:
    """A note must not break the tool's output schema. Annotations may still be strings here."""
    annotation = returns if isinstance(returns, str) else inspect.formatannotation(returns)
    annotation = annotation.replace("typing.", "").strip("'\"").lower()
    if returns is inspect.Signature.empty or annotation == "any":
        return _in_either
    if annotation == "str":
        return _in_text
    if _OPEN_DICT.fullmatch(annotation):
        return _in_dictionary
    raise Refusal(
        f"{name} returns a type with no place to say that a result is an earlier one. Return str "
        "or dict[str, Any], or give `restate=lambda result, note: ...`."
    )


@dataclass
class AwareOptions:
    name: str
    signature: inspect.Signature
    once_within: float | None
    fallback_within: float | None
    log: Sequence[str] | None
    private: Sequence[str]
    failed: Callable[[Any], bool]
    restate: RestateFunction | None

    def __post_init__(self) -> None:
        for option in ("once_within", "fallback_within"):
            if getattr(self, option) is not None:
                check_seconds(option, getattr(self, option))
        known = list(self.signature.parameters)
        logged = () if self.log is None else self.log
        for option, names in (("log", logged), ("private", self.private)):
            if not isinstance(names, (list, tuple)) or any(name not in known for name in names):
                raise Refusal(
                    f"`{option}` must be a list of {self.name}'s arguments: {', '.join(known)}."
                )
        if not callable(self.failed) or not (self.restate is None or callable(self.restate)):
            raise Refusal("`failed` and `restate` must be functions.")
        if self.seconds and self.restate is None:
            self.restate = _restate_for(self.name, self.signature.return_annotation)

    @property
    def seconds(self) -> float:
        """How long a result must be kept."""
        return max(self.once_within or 0, self.fallback_within or 0)
