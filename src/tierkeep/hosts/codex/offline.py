"""Runs the real Codex offline, against a scripted model."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

from tierkeep.hosts import scripted_model
from tierkeep.hosts.scripted_model import ModelRequest, ScriptedModel, ToolUse, text_of
from tierkeep.workspace import files, processes
from tierkeep.workspace.repo import find_root

# With the newer models, Codex has tools called from JavaScript.
_CONFIG = """\
model = "gpt-5.5"
model_provider = "scripted"
check_for_update_on_startup = false
# A script calls our tools in its first turn, which on a busy machine may come before they do.
mcp_optional_startup_grace_ms = 60000
cli_auth_credentials_store = "file"
mcp_oauth_credentials_store = "file"
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
sandbox_workspace_write = {{ exclude_slash_tmp = true, exclude_tmpdir_env_var = true }}

[features]
apps = false
plugins = false
remote_plugin = false
daemon_auto_start = false
daemon_updates = false
api_key_model_discovery = false
unbounded_connection_retries = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0

[projects.{root}]
trust_level = "trusted"
"""


def _request(body: dict[str, Any]) -> ModelRequest:
    messages = [{"role": "system", "content": body.get("instructions", "")}]
    for item in body["input"]:
        is_result = item.get("type", "").endswith("call_output")
        about = {"role": "tool", "tool_call_id": item["call_id"]} if is_result else {"role": "user"}
        messages.append({**about, "content": text_of(item)})
    tools = [{"function": tool} for tool in body.get("tools", []) if "name" in tool]
    summarises = "CONTEXT CHECKPOINT COMPACTION" in messages[-1]["content"]
    return ModelRequest({"messages": messages, "tools": tools}, summarises)


def _item(call: dict[str, Any]) -> dict[str, Any]:
    """A script names a tool in a namespace as `NAMESPACE.tool`."""
    use = call.get("function") or call["custom"]
    namespace, _, name = use["name"].rpartition(".")
    kind = "function_call" if "function" in call else "custom_tool_call"
    item = {**use, "type": kind, "name": name, "call_id": call["id"]}
    return {**item, "namespace": namespace} if namespace else item


def _respond(model: ScriptedModel, path: str, body: dict[str, Any]) -> str:
    reply = model.reply(_request(body))
    text = [{"type": "output_text", "text": reply.get("content")}]
    items = [*map(_item, reply.get("tool_calls", []))]
    items = items or [{"type": "message", "role": "assistant", "content": text}]
    tokens, response = model.tokens_in_use, {"id": f"resp_{os.urandom(6).hex()}"}
    usage = {"input_tokens": tokens, "output_tokens": 1, "total_tokens": tokens + 1}
    events: list[dict[str, Any]] = [
        {"type": "response.created", "response": response},
        *({"type": "response.output_item.done", "item": item} for item in items),
        {"type": "response.completed", "response": {**response, "usage": usage}},
    ]
    return "".join(f"event: {one['type']}\ndata: {json.dumps(one)}\n\n" for one in events)


def run(
    argv: Sequence[str], folder: str, home: str, model: ScriptedModel, env: Mapping[str, str]
) -> processes.Completed:
    """Run it to its end, with its settings in `home`, and with no way out but to the model."""
    with scripted_model.serve(model, _respond) as url:
        config = _CONFIG.format(url=url, root=json.dumps(find_root(folder), ensure_ascii=False))
        files.write(os.path.join(home, "config.toml"), config.encode(), durable=False)
        settings = {"CODEX_HOME": home, **scripted_model.closed_network(url)}
        return processes.run(list(argv), cwd=folder, env={**env, **settings}, timeout=180)


def arguments(prompt: str) -> list[str]:
    """A fresh home trusts no hook, and the only ones in a scratch repository are ours."""
    return ["exec", "--sandbox", "workspace-write", "--dangerously-bypass-hook-trust", prompt]


def shell(command: str) -> ToolUse:
    return "exec_command", {"cmd": command}


def write(path: str, text: str) -> ToolUse:
    lines = [f"+{line}" for line in text.splitlines()]
    return "apply_patch", "\n".join(
        ["*** Begin Patch", f"*** Add File: {path}", *lines, "*** End Patch"]
    )


def our_tool(name: str, request: ModelRequest) -> str | None:
    return f"mcp__tierkeep.{name}"
