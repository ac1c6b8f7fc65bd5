"""The state of a PowerShell session: its location, variables and environment."""

from __future__ import annotations

from tierkeep.shell.analysis import UNKNOWN, ShellScope

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.powershell.values import Value

_MAX_VARIABLES = 200
_MAX_STATES = 8


class PwshState:
    """One possible state, which is immutable. `scope` is the part that a child process inherits."""

    __slots__ = ("scope", "stack", "variables")

    def __init__(
        self, scope: ShellScope, variables: dict[str, Value], stack: tuple[str, ...] = ()
    ) -> None:
        self.scope = scope
        self.variables = variables
        self.stack = stack

    def with_variables(self, variables: dict[str, Value]) -> PwshState:
        return PwshState(self.scope, variables, self.stack)

    def assign(self, name: str, value: Value) -> PwshState:
        variables = {**self.variables, name: value}
        if len(variables) > _MAX_VARIABLES:
            del variables[next(iter(variables))]
        return self.with_variables(variables)

    def export(self, name: str, value: str) -> PwshState:
        return PwshState(self.scope.assign(name.upper(), value), self.variables, self.stack)

    def environment(self) -> tuple[object, ...]:
        return self.scope.cwd, self.stack, self.scope.variables

    def widen(self, other: PwshState) -> PwshState:
        """A copy in which each variable that differs in `other` is UNKNOWN."""
        theirs = other.variables
        return self.with_variables(
            {
                name: value if _same(value, theirs.get(name, UNKNOWN)) else UNKNOWN
                for name, value in self.variables.items()
            }
        )


def _same(one: Value, other: Value) -> bool:
    # Comparing lists could take longer than building them did.
    return one is other or (not isinstance(one, (list, dict)) and one == other)


def same_state(kept: PwshState, state: PwshState) -> bool:
    ours, theirs = kept.variables, state.variables
    return kept is state or (
        kept.environment() == state.environment()
        and (
            ours is theirs
            or (ours.keys() == theirs.keys() and all(_same(ours[k], theirs[k]) for k in ours))
        )
    )


def merge(states: list[PwshState]) -> tuple[list[PwshState], bool]:
    """The distinct states, and whether there were too many to keep."""
    distinct: list[PwshState] = []
    overflowed = False
    for state in states:
        if any(same_state(kept, state) for kept in distinct):
            continue
        if len(distinct) < _MAX_STATES:
            distinct.append(state)
        else:
            distinct[-1] = distinct[-1].widen(state)
            overflowed = True
    return distinct, overflowed
