"""One hook event with all that its handler needs: who is calling, and what we know of them."""

from __future__ import annotations

from tierkeep.hosts.hook_output import HookOutput
from tierkeep.memory.caller import Caller
from tierkeep.policy import agents, current
from tierkeep.workspace import files
from tierkeep.workspace.digests import id_of, new_id
from tierkeep.workspace.session_state import SessionState

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.hosts.copilot.payload import HookEvent
    from tierkeep.hosts.copilot.transcript import TranscriptReader
    from tierkeep.memory.store import AgentMemory
    from tierkeep.policy.model import Policy
    from tierkeep.workspace.repo import Repo


class HookContext:
    __slots__ = ("_news", "_policy", "event", "excepted", "now", "output", "repo")

    def __init__(self, repo: Repo, event: HookEvent, now: float) -> None:
        self.repo = repo
        self.event = event
        self.now = now
        self.output = HookOutput()
        # The guard objected to this call, and a person has said yes or is being asked.
        self.excepted = False
        self._policy: Policy | None = None
        self._news: dict[str, str] = {}

    def policy(self, *, retry: bool = False) -> Policy:
        if self._policy is None:
            self._policy = current.load(self.repo, retry=retry)
        return self._policy

    def forget_policy(self) -> None:
        self._policy = None

    def session_state(self) -> SessionState:
        return SessionState(self.repo, self.event.session)

    def memory(self, mark: SessionState) -> AgentMemory:
        from tierkeep.memory.store import AgentMemory

        return AgentMemory(self.repo, self.policy(), mark.agent)

    def caller(self, mark: SessionState) -> Caller:
        return Caller(mark.agent, mark.owner_session or self.event.session, mark.run_id)

    @property
    def is_subagent(self) -> bool:
        return bool(self.event.title and self.event.text("agentId", "agent_id"))

    def identify(self, mark: SessionState) -> None:
        """Fill in a blank mark."""
        if mark.agent:
            return
        mark.agent, mark.run_id = agents.DEFAULT, new_id()
        if not self.is_subagent:
            if self.follow_transcript(mark, self.transcript(mark)):
                mark.needs_memory_reload = True
        elif defined := agents.find_by_title(self.repo, self.event.title):
            mark.agent = defined.name
        elif self.event.parent:  # a built-in sub-agent works for whoever started it
            with SessionState(self.repo, self.event.parent) as parent:
                mark.agent, mark.run_id = parent.agent or mark.agent, parent.run_id or mark.run_id
                mark.owner_session = parent.owner_session or self.event.parent

    def transcript(self, mark: SessionState) -> TranscriptReader | None:
        """The rest of the transcript, where it could name an agent that has memory."""
        if self.is_subagent or not agents.any_defined(self.repo):
            return None
        from tierkeep.hosts.copilot.transcript import TranscriptReader

        reader = TranscriptReader(self.event.session, mark.transcript_offset)
        reader.read()
        return reader

    def follow_transcript(self, mark: SessionState, reader: TranscriptReader | None) -> bool:
        """Whether the main agent is now another."""
        if reader is None:
            return False
        mark.transcript_offset = reader.offset
        if reader.title is None:
            return False
        defined = agents.find_by_title(self.repo, reader.title) if reader.title else None
        before, mark.agent = mark.agent, defined.name if defined else agents.DEFAULT
        if mark.agent != before:
            mark.run_id, mark.recorded_work = new_id(), []
        return mark.agent != before

    def pass_on_notices(self, mark: SessionState, *, news: bool = True) -> None:
        self.output.context += mark.pending_notices
        mark.pending_notices = []
        if news:
            self.pass_on_news(mark)

    def pass_on_news(self, mark: SessionState) -> None:
        """Tell the agent what has become of its requests."""
        if not mark.owner_session and files.list_dir(self.repo.state_path("awaited")):
            from tierkeep.hooks import request_updates as news

            self._news = news.collect(self, mark)
            self.output.context += self._news.values()

    def withdraw_notice(self, request: str) -> None:
        """For the very call that was asked about, the decision says it all."""
        if request in self._news:
            self.output.context.remove(self._news.pop(request))

    def warn_once(self, mark: SessionState, problem: str | None) -> None:
        if problem and id_of(problem) not in mark.warnings_sent:
            from tierkeep.workspace.text.sanitizer import sanitize

            mark.warnings_sent.append(id_of(problem))
            self.output.context.append(f"Tierkeep: {sanitize(problem, 1500)} Tell the person.")
