"""Runs the real Copilot CLI offline, against a scripted model."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from tierkeep.hosts import scripted_model
from tierkeep.hosts.scripted_model import ModelRequest, ScriptedModel, ToolUse
from tierkeep.workspace import processes


def _respond(model: ScriptedModel, path: str, body: dict[str, Any]) -> dict[str, Any] | str:
    message, streamed = model.reply(ModelRequest(body)), bool(body.get("stream"))
    finish = "tool_calls" if "tool_calls" in message else "stop"
    choice = {"index": 0, "delta" if streamed else "message": message, "finish_reason": finish}
    completion = {
        "id": os.urandom(6).hex(),
        "object": "chat.completion" + (".chunk" if streamed else ""),
        "created": 0,
        "model": "scripted",
        "choices": [choice],
        "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
    }
    return f"data: {json.dumps(completion)}\n\ndata: [DONE]\n\n" if streamed else completion


@contextmanager
def serving(model: ScriptedModel, home: str) -> Iterator[dict[str, str]]:
    """Serve a model, and give the variables that point Copilot at it and at a home of its own."""
    with scripted_model.serve(model, _respond) as url:
        yield {
            "COPILOT_HOME": home,
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
            "COPILOT_MODEL": "scripted",
            "NO_PROXY": "127.0.0.1",
        }


def find_copilot() -> str | None:
    return shutil.which(os.environ.get("COPILOT_BIN") or "copilot")


def run(
    argv: Sequence[str], folder: str, home: str, model: ScriptedModel, env: Mapping[str, str]
) -> processes.Completed:
    """Run Copilot to its end, in exactly the environment `env` and what `serving` adds."""
    with serving(model, home) as settings:
        return processes.run(list(argv), cwd=folder, env={**settings, **env}, timeout=180)


def arguments(prompt: str) -> list[str]:
    """The host itself allows every call, so that a denial can only be ours."""
    return ["-p", prompt, "--allow-all"]


def shell(command: str) -> ToolUse:
    return "powershell" if os.name == "nt" else "bash", {"command": command, "description": "Run"}


def write(path: str, text: str) -> ToolUse:
    return "create", {"path": path, "file_text": text}


def our_tool(name: str, request: ModelRequest) -> str | None:
    """Where the extension's is listed too, MCP is about to be switched off."""
    return next((one for one in (name, f"tierkeep-{name}") if one in request.tools), None)
