"""A model on loopback that follows a script, against which a host's real CLI runs offline."""

from __future__ import annotations

import json
import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Protocol

from tierkeep.workspace import processes

# A tool and its arguments, which are bare text for a tool such as apply_patch.
ToolUse = tuple[str, Mapping[str, Any] | str]
# A final answer, one call, or calls made in parallel.
Reply = str | ToolUse | list[ToolUse]


@dataclass(frozen=True)
class ModelRequest:
    """One request that the model received, in the form of a chat completion's."""

    body: dict[str, Any]
    is_for_summary: bool = False

    @property
    def text(self) -> str:
        """All that the model could read in it, but for the list of tools."""
        return "\n".join(text_of(message) for message in self.body["messages"])

    @property
    def tools(self) -> dict[str, dict[str, Any]]:
        specs = [tool.get("function") or tool["custom"] for tool in self.body.get("tools", [])]
        return {spec["name"]: spec for spec in specs}

    @property
    def summarises(self) -> bool:
        last = text_of(self.body["messages"][-1])
        return self.is_for_summary or "detailed summary of the conversation" in last


def text_of(content: object) -> str:
    """The text in a message, a part of one, or a list of either."""
    if isinstance(content, list):
        return "\n".join(map(text_of, content))
    if isinstance(content, dict):
        return text_of(content.get("text") or content.get("content") or content.get("output") or "")
    return str(content)


Step = Reply | Callable[[ModelRequest], Reply]


@dataclass
class ScriptedModel:
    """Sub-agents draw on the same steps, in order. When they run out, `otherwise` answers."""

    steps: list[Step]
    otherwise: Step = "Done."
    requests: list[ModelRequest] = field(default_factory=list)
    # What it reports of its context. A step can raise this, to make the host compact.
    tokens_in_use: int = 1

    @property
    def results(self) -> list[str]:
        """What each tool call gave back to the model."""
        messages = [message for request in self.requests for message in request.body["messages"]]
        return list(
            {m["tool_call_id"]: text_of(m) for m in messages if m["role"] == "tool"}.values()
        )

    def reply(self, request: ModelRequest) -> dict[str, Any]:
        self.requests.append(request)
        self.tokens_in_use = 1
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


# Turns a request's path and body into JSON, or into the text of a stream of events.
Responder = Callable[[ScriptedModel, str, dict[str, Any]], dict[str, Any] | str]


@contextmanager
def serve(model: ScriptedModel, respond: Responder) -> Iterator[str]:
    """Serve a model on loopback, and give its URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            answer = respond(model, self.path, body)
            is_stream = isinstance(answer, str)
            data = (str(answer) if is_stream else json.dumps(answer)).encode()
            self.send_response(200)
            self.send_header(
                "content-type", "text/event-stream" if is_stream else "application/json"
            )
            self.send_header("content-length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

        def log_message(self, format: str, *args: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def closed_network(url: str) -> dict[str, str]:
    """Variables that send every other request to the model's server, which passes none on."""
    proxies = {"HTTP_PROXY": url, "HTTPS_PROXY": url, "NO_PROXY": "127.0.0.1"}
    return {**proxies, **{name.lower(): value for name, value in proxies.items()}}


class Driver(Protocol):
    """What each host's `offline` module has."""

    def run(
        self,
        argv: Sequence[str],
        folder: str,
        home: str,
        model: ScriptedModel,
        env: Mapping[str, str],
    ) -> processes.Completed: ...

    def arguments(self, prompt: str) -> list[str]: ...

    def shell(self, command: str) -> ToolUse: ...

    def write(self, path: str, text: str) -> ToolUse: ...

    def our_tool(self, name: str, request: ModelRequest) -> str | None: ...
