"""What a PowerShell session holds: its location, variables and environment."""

from __future__ import annotations

from tierkeep.shell.analysis import UNKNOWN, Scope

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.powershell.values import Value

_MAX_VARIABLES = 200
_MAX_STATES = 8


class State:
    """One possible state. It never changes. `scope` is what a started program inherits."""

    __slots__ = ("scope", "stack", "variables")

    def __init__(
        self, scope: Scope, variables: dict[str, Value], stack: tuple[str, ...] = ()
    ) -> None:
        self.scope = scope
        self.variables = variables
        self.stack = stack

    def holding(self, variables: dict[str, Value]) -> State:
        return State(self.scope, variables, self.stack)

    def assign(self, name: str, value: Value) -> State:
        variables = {**self.variables, name: value}
        if len(variables) > _MAX_VARIABLES:
            del variables[next(iter(variables))]
        return self.holding(variables)

    def export(self, name: str, value: str) -> State:
        return State(self.scope.assign(name.upper(), value), self.variables, self.stack)

    def place(self) -> tuple[object, ...]:
        return self.scope.cwd, self.stack, self.scope.variables

    def blurred(self, other: State) -> State:
        """This state, less what it knows of the variables that differ in the other."""
        theirs = other.variables
        return self.holding(
            {
                name: value if _same(value, theirs.get(name, UNKNOWN)) else UNKNOWN
                for name, value in self.variables.items()
            }
        )


def _same(one: Value, other: Value) -> bool:
    # Comparing lists could take longer than building them did.
    return one is other or (not isinstance(one, (list, dict)) and one == other)


def covers(kept: State, state: State) -> bool:
    ours, theirs = kept.variables, state.variables
    return kept is state or (
        kept.place() == state.place()
        and (
            ours is theirs
            or (ours.keys() == theirs.keys() and all(_same(ours[k], theirs[k]) for k in ours))
        )
    )


def merge(states: list[State]) -> tuple[list[State], bool]:
    """The distinct states, and whether there were too many to keep."""
    distinct: list[State] = []
    overflowed = False
    for state in states:
        if any(covers(kept, state) for kept in distinct):
            continue
        if len(distinct) < _MAX_STATES:
            distinct.append(state)
        else:
            distinct[-1] = distinct[-1].blurred(state)
            overflowed = True
    return distinct, overflowed
