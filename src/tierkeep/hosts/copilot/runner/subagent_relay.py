"""Running an agent as a new sub-agent of a live session, through the extension.

One JSON object a line goes each way. The end of the input means that the session is over.
"""

from __future__ import annotations

import json
import queue
import sys
import threading
from dataclasses import replace
from typing import Any

from tierkeep.features.unattended import cancellation, fallback_save
from tierkeep.features.unattended.agent_run import RunLog, RunRequest, RunResult
from tierkeep.hosts.copilot import settings
from tierkeep.hosts.copilot.runner import launcher
from tierkeep.policy import agents
from tierkeep.workspace import session_state
from tierkeep.workspace.digests import new_id
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo


class Relay:
    def __init__(self, repo: Repo, session: str) -> None:
        self.repo = repo
        self.session = session
        self.stop = cancellation.stop_flag()
        self._answers: dict[str, queue.SimpleQueue[dict[str, Any]]] = {}
        self._writing = threading.Lock()
        threading.Thread(target=self._listen, daemon=True).start()

    def is_guarded(self) -> bool:
        """Only our hook for a session's start notes its agent."""
        return bool(session_state.snapshot(self.repo, self.session).agent) and not (
            settings.files_disabling_hooks(self.repo) or settings.hooks_file_problem(self.repo)
        )

    def _listen(self) -> None:
        try:
            # Not sys.stdin, whose lock a waiting thread would hold as Python exits.
            with open(0, "rb", closefd=False) as lines:
                for line in lines:
                    answer = json.loads(line)
                    self._answers[answer["id"]].put(answer)
        finally:
            self.stop.set()

    def _ask(self, message: dict[str, object]) -> dict[str, Any]:
        name = new_id()
        answers = self._answers[name] = queue.SimpleQueue()
        with self._writing:
            sys.stdout.write(json.dumps({"id": name, **message}) + "\n")
            sys.stdout.flush()
        while True:
            try:
                answer = answers.get(timeout=0.1)
            except queue.Empty:
                if self.stop.is_set() and answers.empty():
                    return {"status": "failed", "cause": "The session ended."}
            else:
                del self._answers[name]
                return answer

    def _dispatch(self, request: RunRequest) -> RunResult:
        message: dict[str, object] = {
            "agentType": launcher.check_runnable(self.repo, request.agent),
            "prompt": request.prompt,
            "name": request.env["TIERKEEP_JOB"],
            "model": request.model,
            "seconds": request.seconds,
        }
        answer = self._ask(message)
        outcome = RunResult(answer["status"], answer.get("reply", ""), answer.get("cause", ""))
        if request.must_save and agents.has_memory(self.repo, request.agent):
            problem = fallback_save.save(
                self.repo, request.agent, answer.get("agent", ""), outcome, ()
            )
            outcome = replace(outcome, cause=f"{outcome.cause} {problem}".strip())
        return outcome

    def run(self, request: RunRequest) -> RunResult:
        try:
            outcome = self._dispatch(request)
        except Refusal as refusal:
            outcome = RunResult("refused", cause=str(refusal))
        log = RunLog(request.log)
        log.add(f"{outcome.reply}\n{outcome.cause}".strip())
        log.close()
        return outcome
