"""What a hook's handler is given: the event, the repository, the policy and the session's state."""

from __future__ import annotations

from tierkeep.features.unattended import headless
from tierkeep.hosts.hook_output import HookOutput
from tierkeep.memory.caller import Caller
from tierkeep.policy import agents, current
from tierkeep.workspace import files
from tierkeep.workspace.digests import new_id
from tierkeep.workspace.session_state import SessionState, snapshot

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from tierkeep.hosts.event import AgentSelection, HookEvent
    from tierkeep.memory.store import AgentMemory
    from tierkeep.policy.model import Policy
    from tierkeep.workspace.repo import Repo


class HookContext:
    """One event and its surroundings.

    A handler returns its output. But one that crashes or passes its deadline never returns, and
    most messages are produced only once. So it records its progress with `keep` and `checkpoint`.
    That record, `fallback`, is read only by `failure.py`.
    """

    def __init__(self, repo: Repo, event: HookEvent, now: float) -> None:
        self.repo = repo
        self.event = event
        self.now = now
        self.fallback = HookOutput()
        self.bytes_recalled = 0  # All that one hook recalls shares one budget.
        self._policy: Policy | None = None
        self._request_updates: dict[str, str] = {}

    def keep(self, messages: Iterable[str]) -> list[str]:
        """Return the messages, adding each to the fallback as soon as it has been produced."""
        kept = []
        for message in messages:
            kept.append(message)
            if message not in self.fallback.messages:
                self.fallback.messages.append(message)
        return kept

    def checkpoint(self, output: HookOutput) -> None:
        self.fallback = output.copy()

    def policy(self, *, retry: bool = False) -> Policy:
        if self._policy is None:
            self._policy = current.load(self.repo, retry=retry)
        return self._policy

    def forget_policy(self) -> None:
        self._policy = None

    def session_state(self) -> SessionState:
        return SessionState(self.repo, self.event.session)

    def memory(self, state: SessionState) -> AgentMemory:
        from tierkeep.memory.store import AgentMemory

        memory = AgentMemory(self.repo, self.policy(), state.agent)
        memory.is_own_edit = lambda name: self._owner(state).has_edited(self.repo, name)
        memory.instruction_names = self.event.instruction_files
        return memory

    def _owner(self, state: SessionState) -> SessionState:
        return snapshot(self.repo, state.owner_session) if state.owner_session else state

    def caller(self, state: SessionState) -> Caller:
        return Caller(state.agent, state.owner_session or self.event.session, state.run_id)

    def identify_agent(self, state: SessionState) -> None:
        """Fill in who is calling, unless an earlier hook has."""
        if state.agent:
            return
        state.agent, state.run_id = state.fixed_agent or agents.DEFAULT, new_id()
        if not self.event.is_subagent:
            state.needs_memory_reload |= self.follow_agent(state, self.selected_agent(state))
        elif defined := agents.find_by_title(self.repo, self.event.agent_title):
            state.agent = defined.name
        elif self.event.parent:  # A built-in sub-agent works for whoever started it.
            with SessionState(self.repo, self.event.parent) as parent:
                state.agent = parent.agent or state.agent
                state.run_id = parent.run_id or state.run_id
                state.owner_session = parent.owner_session or self.event.parent

    def selected_agent(
        self, state: SessionState, *, at_start: bool = False
    ) -> AgentSelection | None:
        """Ask the host, unless it could not name a custom agent."""
        if self.event.is_subagent or state.fixed_agent or not agents.any_defined(self.repo):
            return None
        return self.event.selected_agent(state.transcript_offset, at_start=at_start)

    def agent_at_start(self, state: SessionState) -> str:
        """The agent that a session was started for, by an app or by Tierkeep itself."""
        return state.fixed_agent or headless.agent_of(self.event.session) or agents.DEFAULT

    def follow_agent(self, state: SessionState, selection: AgentSelection | None) -> bool:
        """Switch to the main agent that a person has selected. Returns whether it is another."""
        if selection is None:
            return False
        state.transcript_offset = selection.offset
        if selection.title is None:
            return False
        defined = agents.find_by_title(self.repo, selection.title) if selection.title else None
        agent = defined.name if defined else agents.DEFAULT
        if agent == state.agent:
            return False
        state.agent, state.run_id, state.recorded_work = agent, new_id(), []
        state.files_recalled = []
        return True

    def request_updates(self, state: SessionState) -> list[str]:
        """Messages about the agent's approval requests that were answered or have timed out."""
        if not state.owner_session and files.list_dir(self.repo.state_path("awaited")):
            from tierkeep.hooks import request_updates

            self._request_updates = request_updates.collect(self, state)
        return list(self._request_updates.values())

    def without_update(self, messages: list[str], request_id: str) -> list[str]:
        """Leave out the update on the request for this very call, whose decision says it all."""
        return [text for text in messages if text != self._request_updates.get(request_id)]
