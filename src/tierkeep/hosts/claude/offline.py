"""Runs the real Claude Code offline, against a scripted model."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from tierkeep.hosts import scripted_model
from tierkeep.hosts.scripted_model import ModelRequest, ScriptedModel, ToolUse, text_of
from tierkeep.workspace import processes


def _request(body: dict[str, Any]) -> ModelRequest:
    messages = [{"role": "system", "content": text_of(body.get("system", ""))}]
    for message in body["messages"]:
        content = message["content"]
        for block in content if isinstance(content, list) else [{"text": content}]:
            call = block.get("tool_use_id")
            about = {"role": "tool", "tool_call_id": call} if call else {"role": message["role"]}
            messages.append({**about, "content": text_of(block)})
    tools = [{"function": tool} for tool in body.get("tools", [])]
    summarises = not tools or "create a detailed summary of" in text_of(body["messages"][-2:])
    return ModelRequest({"messages": messages, "tools": tools}, summarises)


def _respond(model: ScriptedModel, path: str, body: dict[str, Any]) -> dict[str, Any] | str:
    if path.partition("?")[0] != "/v1/messages":
        return {"input_tokens": 1}
    reply = model.reply(_request(body))
    blocks = [
        (
            {"type": "tool_use", "id": call["id"], "name": call["function"]["name"], "input": {}},
            {"type": "input_json_delta", "partial_json": call["function"]["arguments"]},
        )
        for call in reply.get("tool_calls", [])
    ] or [({"type": "text", "text": ""}, {"type": "text_delta", "text": reply["content"]})]
    usage = {"input_tokens": model.tokens_in_use, "output_tokens": 1}
    message = {"id": f"msg_{os.urandom(6).hex()}", "type": "message", "role": "assistant"}
    start: dict[str, Any] = {
        **message,
        "model": "scripted",
        "usage": usage,
        "content": [],
        "stop_reason": None,
    }
    events: list[dict[str, Any]] = [{"type": "message_start", "message": start}]
    for index, (empty, delta) in enumerate(blocks):
        events += [
            {"type": "content_block_start", "index": index, "content_block": empty},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    stop = {"stop_reason": "tool_use" if "tool_calls" in reply else "end_turn"}
    events += [{"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}]
    return "".join(f"event: {one['type']}\ndata: {json.dumps(one)}\n\n" for one in events)


@contextmanager
def serving(model: ScriptedModel, home: str) -> Iterator[dict[str, str]]:
    """Serve a model. The variables keep the settings in `home`, and leave no other way out."""
    with scripted_model.serve(model, _respond) as url:
        yield {
            "CLAUDE_CONFIG_DIR": home,
            "CLAUDE_CODE_TMPDIR": home,
            "ANTHROPIC_API_KEY": "none",
            "ANTHROPIC_BASE_URL": url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            **dict.fromkeys(("DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER"), "1"),
            **scripted_model.closed_network(url),
        }


def run(
    argv: Sequence[str], folder: str, home: str, model: ScriptedModel, env: Mapping[str, str]
) -> processes.Completed:
    with serving(model, home) as settings:
        return processes.run(list(argv), cwd=folder, env={**env, **settings}, timeout=180)


def arguments(prompt: str) -> list[str]:
    """The host itself allows these tools, so that a denial can only be ours."""
    tools = "Bash,Monitor,Edit,Write,Agent,Skill,mcp__tierkeep"
    return ["-p", prompt, "--permission-mode", "manual", f"--allowedTools={tools}"]


def shell(command: str) -> ToolUse:
    return "Bash", {"command": command}


def write(path: str, text: str) -> ToolUse:
    return "Write", {"file_path": path, "content": text}


def our_tool(name: str, request: ModelRequest) -> str | None:
    return f"mcp__tierkeep__{name}"
