"""The second line where data is owned or governed: what its owner or its tool wrote stands."""

from __future__ import annotations

from tierkeep.guard.second.watch import Watch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from tierkeep.guard.second.scan import Difference
    from tierkeep.policy.model import Policy
    from tierkeep.workspace.calls import OpenCall
    from tierkeep.workspace.repo import Repo

_MOST_NAMED = 5


class EntitledWatch(Watch):
    def __init__(self, repo: Repo, policy: Policy, call: OpenCall, now: float) -> None:
        # Those that may have made a change. A call that has yet to run is not among them.
        self._writers: list[OpenCall] = []
        self._others: list[str] = []
        super().__init__(repo, policy, call, now)

    def _stands(self, name: str) -> bool:
        policy, fold = self.scan.policy, self.scan.fold
        return any(
            policy.entitles(name, call.agent, tool, fold)
            for call in self._writers
            for tool in call.key.split()[:-1] or [""]
        )

    def _without_entitled(self, differences: list[Difference]) -> list[Difference]:
        """Adopt what was written by right, and return the rest."""
        rest = []
        for difference in differences:
            if self._stands(difference.name):
                self.scan.adopt(difference)
            else:
                rest.append(difference)
        self._others += [difference.name for difference in rest]
        return rest

    def differences(self, named: Iterable[str] = ()) -> list[Difference]:
        return self._without_entitled(super().differences(named))

    def _found_by_walk(self, windows: list[list[float]]) -> list[Difference]:
        self._writers = [self.call]
        return self._without_entitled(super()._found_by_walk(windows))

    def between_calls(self) -> None:
        running = (*self.open, *self.background, *self.cut_short)
        self._writers = [call for call in running if not call.asked]
        super().between_calls()

    def after_call(self, named: Iterable[str]) -> None:
        self._writers = [self.call, *[call for call in self.open if not call.asked]]
        super().after_call(named)

    def take_own(self, names: Iterable[str]) -> None:
        """Adopt what a file tool wrote by right, before a call that is open is blamed for it."""
        mine = set(names)
        for difference in super().differences():
            if difference.name in mine:
                self.scan.adopt(difference)

    def finish(self) -> list[str]:
        if not (notices := super().finish()):
            return notices
        from tierkeep.guard import reasons

        told = [name for name in dict.fromkeys(self._others) if name in "".join(notices)]
        whose = (reasons.whose(self.scan.policy, name, self.scan.fold) for name in told)
        return [*notices, *list(filter(None, whose))[:_MOST_NAMED]]
