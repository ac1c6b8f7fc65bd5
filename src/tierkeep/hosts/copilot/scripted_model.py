"""The real Copilot CLI, offline, against a model on loopback that follows a script."""

from __future__ import annotations

import json
import os
import shutil
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from tierkeep.workspace import processes

# A tool and its arguments, which are bare text for a tool such as apply_patch.
ToolUse = tuple[str, Mapping[str, Any] | str]
# A final answer, one call, or calls made in parallel.
Reply = str | ToolUse | list[ToolUse]


@dataclass(frozen=True)
class ModelRequest:
    """One request that the model received."""

    body: dict[str, Any]

    @property
    def text(self) -> str:
        """All that the model could read in it, but for the list of tools."""
        return "\n".join(_content(message) for message in self.body["messages"])

    @property
    def tools(self) -> dict[str, dict[str, Any]]:
        specs = [tool.get("function") or tool["custom"] for tool in self.body.get("tools", [])]
        return {spec["name"]: spec for spec in specs}

    @property
    def summarises(self) -> bool:
        return "detailed summary of the conversation" in _content(self.body["messages"][-1])


def _content(message: dict[str, Any]) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(p.get("text", "") for p in content)


Step = Reply | Callable[[ModelRequest], Reply]


@dataclass
class ScriptedModel:
    """Sub-agents draw on the same steps, in order. When they run out, `otherwise` answers."""

    steps: list[Step]
    otherwise: Step = "Done."
    requests: list[ModelRequest] = field(default_factory=list)

    @property
    def results(self) -> list[str]:
        """What each tool call gave back to the model."""
        messages = [message for request in self.requests for message in request.body["messages"]]
        return list(
            {m["tool_call_id"]: _content(m) for m in messages if m["role"] == "tool"}.values()
        )

    def reply(self, request: ModelRequest) -> dict[str, Any]:
        self.requests.append(request)
        step: Step = "Done."
        if not request.summarises:
            step = self.steps.pop(0) if self.steps else self.otherwise
        reply = step(request) if callable(step) else step
        if isinstance(reply, str):
            return {"role": "assistant", "content": reply}
        uses = reply if isinstance(reply, list) else [reply]
        return {"role": "assistant", "tool_calls": [_call(i, use) for i, use in enumerate(uses)]}


def _call(index: int, use: ToolUse) -> dict[str, Any]:
    name, arguments = use
    head = {"index": index, "id": f"call_{os.urandom(6).hex()}"}
    if isinstance(arguments, str):
        return {**head, "type": "custom", "custom": {"name": name, "input": arguments}}
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {**head, "type": "function", "function": function}


def _completion(message: dict[str, Any], streamed: bool) -> bytes:
    finish = "tool_calls" if "tool_calls" in message else "stop"
    choice = {"index": 0, "delta" if streamed else "message": message, "finish_reason": finish}
    body = json.dumps(
        {
            "id": os.urandom(6).hex(),
            "object": "chat.completion" + (".chunk" if streamed else ""),
            "created": 0,
            "model": "scripted",
            "choices": [choice],
            "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
        }
    )
    return (f"data: {body}\n\ndata: [DONE]\n\n" if streamed else body).encode()


@contextmanager
def serving(model: ScriptedModel, home: str) -> Iterator[dict[str, str]]:
    """Serve a model, and give the variables that point Copilot at it and at a home of its own."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            streamed = bool(body.get("stream"))
            data = _completion(model.reply(ModelRequest(body)), streamed)
            self.send_response(200)
            self.send_header(
                "content-type", "text/event-stream" if streamed else "application/json"
            )
            self.send_header("content-length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

        def log_message(self, format: str, *args: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield {
                "COPILOT_HOME": home,
                "COPILOT_OFFLINE": "true",
                "COPILOT_AUTO_UPDATE": "false",
                "COPILOT_PROVIDER_BASE_URL": f"http://127.0.0.1:{server.server_port}/v1",
                "COPILOT_MODEL": "scripted",
                "NO_PROXY": "127.0.0.1",
            }
        finally:
            server.shutdown()


def find_copilot() -> str | None:
    return shutil.which(os.environ.get("COPILOT_BIN") or "copilot")


def run(
    argv: Sequence[str], folder: str, home: str, model: ScriptedModel, env: Mapping[str, str]
) -> processes.Completed:
    """Run Copilot to its end, in exactly the environment `env` and what `serving` adds."""
    with serving(model, home) as settings:
        return processes.run(list(argv), cwd=folder, env={**settings, **env}, timeout=180)
