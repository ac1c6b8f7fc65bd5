"""What a hook returns. Each host's `payload` module renders it in that host's format."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Literal

    # With an empty verdict the host's own permission rules apply. `allow` skips its prompt.
    Verdict = Literal["", "allow", "ask", "deny"]


class Decision:
    """Whether a call may run. `request_id` names the approval request for it, if there is one."""

    def __init__(self, verdict: Verdict = "", reason: str = "", request_id: str = "") -> None:
        self.verdict = verdict
        self.reason = reason
        self.request_id = request_id

    @property
    def denied(self) -> bool:
        return self.verdict == "deny"


class HookOutput:
    """A hook's result. An empty one prints nothing.

    messages: paragraphs to add to the model's context.
    decision, arguments: before a call, whether it may run, and what replaces its arguments.
    prompt: what replaces the prompt that was submitted.
    block_reason: at a stop, what the agent must do in one more turn.
    response: at a sub-agent's stop, what replaces the answer that its parent gets.
    """

    def __init__(
        self,
        messages: Iterable[str] = (),
        decision: Decision | None = None,
        arguments: dict[str, object] | None = None,
        prompt: str | None = None,
        block_reason: str = "",
        response: str | None = None,
    ) -> None:
        self.messages = list(messages)
        self.decision = decision or Decision()
        self.arguments = arguments
        self.prompt = prompt
        self.block_reason = block_reason
        self.response = response

    def copy(self) -> HookOutput:
        return HookOutput(**vars(self))
