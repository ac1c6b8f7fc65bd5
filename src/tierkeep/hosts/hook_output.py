"""A hook's answer, in the dialect of the host that asked."""

from __future__ import annotations

from tierkeep.workspace import jsontext


class HookOutput:
    """With nothing set, a hook prints nothing."""

    __slots__ = ("arguments", "block_reason", "context", "decision", "prompt", "reason", "response")

    def __init__(self) -> None:
        self.context: list[str] = []
        self.prompt: str | None = None
        # Before a call: `allow`, `ask` or `deny`, and the arguments that it is to run with.
        self.decision = ""
        self.reason = ""
        self.arguments: dict[str, object] | None = None
        # At a stop: what to do in one more turn, or the answer that a parent is to get.
        self.block_reason = ""
        self.response: str | None = None

    def render(self, pascal: str) -> str:
        fields: dict[str, object] = {}
        if self.decision:
            fields["permissionDecision"] = self.decision
        if self.reason:
            fields["permissionDecisionReason"] = self.reason
        if self.arguments is not None:
            fields["modifiedArgs"] = self.arguments
        if self.context:
            fields["additionalContext"] = "\n\n".join(self.context)
        if self.prompt is not None:
            fields["modifiedPrompt"] = self.prompt
        if self.block_reason:
            fields.update(decision="block", reason=self.block_reason)
        if self.response is not None:
            fields["modifiedResponse"] = self.response
        if fields and pascal:
            inner = {"updatedInput" if k == "modifiedArgs" else k: v for k, v in fields.items()}
            fields["hookSpecificOutput"] = {"hookEventName": pascal, **inner}
        return jsontext.dumps(fields) + "\n" if fields else ""
