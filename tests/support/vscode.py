"""A stand-in for VS Code's Local harness, with the interface of a host's `offline` module.

It starts the hook entries as VS Code's source does: with /bin/sh in the workspace folder, one after
another, whatever their matchers. Its terminal is a real shell that lasts for the session, and its
MCP server is the one in .mcp.json.
"""

import json
import subprocess
import uuid
from datetime import datetime, timezone
from pathlib import Path

import jsonschema

from tierkeep.hosts.scripted_model import ModelRequest

EVENTS = {
    "SessionStart": "sessionStart",
    "UserPromptSubmit": "userPromptSubmitted",
    "PreToolUse": "preToolUse",
    "PostToolUse": "postToolUse",
    "SubagentStart": "subagentStart",
    "SubagentStop": "subagentStop",
    "PreCompact": "preCompact",
    "Stop": "agentStop",
}
PREFIX = "mcp_tierkeep_"
DONE = "end of the command"


class Session:
    def __init__(self, folder, model, env):
        self.folder, self.model, self.env, self.id = Path(folder), model, env, str(uuid.uuid4())
        root = next(p for p in (self.folder, *self.folder.parents) if (p / ".git").exists())
        self.hooks = json.loads((root / ".github/hooks/tierkeep.json").read_text())["hooks"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": folder}
        terminal = {**env, "COPILOT_AGENT": "1"}
        self.terminal = subprocess.Popen(["bash"], env=terminal, stderr=subprocess.STDOUT, **pipes)
        server = json.loads((root / ".mcp.json").read_text())["mcpServers"]["tierkeep"]
        self.server = subprocess.Popen([server["command"], *server["args"]], env=env, **pipes)
        self.tools = {PREFIX + tool["name"]: tool for tool in self.ask("tools/list")["tools"]}
        self.prompted = []  # The calls that a person would have been asked to confirm.

    def close(self):
        for process in (self.terminal, self.server):
            process.communicate()

    def ask(self, method, **params):
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        print(json.dumps(request), file=self.server.stdin, flush=True)
        return json.loads(self.server.stdout.readline())["result"]

    def fire(self, event, **fields):
        """Only what is inside `hookSpecificOutput` counts."""
        now = datetime.now(timezone.utc).isoformat()
        common = {"timestamp": now, "hook_event_name": event, "session_id": self.id}
        payload = json.dumps({**common, **fields, "cwd": str(self.folder)}, separators=",:")
        answer, contexts = {}, []
        for entry in self.hooks[EVENTS[event]]:
            options = {"cwd": self.folder, "env": self.env, "text": True, "capture_output": True}
            done = subprocess.run(entry["bash"], shell=True, input=payload, check=True, **options)
            inner = json.loads(done.stdout or "{}").get("hookSpecificOutput", {})
            assert inner.get("hookEventName", event) == event
            contexts.append(inner.get("additionalContext", ""))
            answer |= inner
        return {**answer, "context": "\n".join(contexts)}

    def run_in_terminal(self, command):
        """VS Code takes a command for done when its first line ends."""
        first_line = command.partition("\n")[0]
        print(f"{first_line}\nprintf '\\n{DONE} %s\\n' $?", file=self.terminal.stdin, flush=True)
        lines = []
        while not (line := self.terminal.stdout.readline()).startswith(DONE):
            lines.append(line)
        code = int(line.split()[-1])
        return "".join(lines) + (f"\nCommand exited with code {code}" if code else "")

    def perform(self, name, arguments):
        if name == "run_in_terminal":
            return self.run_in_terminal(arguments["command"])
        if name == "read_file":
            return Path(arguments["filePath"]).read_text()
        if name == "create_file":
            return f"Wrote {Path(arguments['filePath']).write_text(arguments['content'])} bytes"
        if name == "runSubagent":
            who = {
                "agent_id": str(uuid.uuid4()),
                "agent_type": arguments.get("agentName", "default"),
            }
            start = self.fire("SubagentStart", **who)["context"]
            return self.turn(start, arguments["prompt"], "SubagentStop", who)
        result = self.ask("tools/call", name=name.removeprefix(PREFIX), arguments=arguments)
        return result["content"][0]["text"]

    def call(self, name, arguments):
        about = {"tool_name": name, "tool_use_id": str(uuid.uuid4())}
        before = self.fire("PreToolUse", tool_input=arguments, **about)
        if before.get("permissionDecision") in ("deny", "ask"):  # The person says no.
            return f"{before['permissionDecisionReason']}\n{before['context']}"
        if before.get("permissionDecision") != "allow":
            self.prompted.append(arguments)
        updated = before.get("updatedInput", arguments)
        schema = self.tools.get(name, {}).get("inputSchema", {})
        arguments = updated if jsonschema.Draft7Validator(schema).is_valid(updated) else arguments
        result = self.perform(name, arguments)
        after = self.fire("PostToolUse", tool_input=arguments, tool_response=result, **about)
        return f"{result}\n{before['context']}\n{after['context']}".strip()

    def turn(self, start, prompt, stop_event, who):
        context = self.fire("UserPromptSubmit", prompt=prompt)["context"]
        messages, is_forced = [{"role": "user", "content": f"{start}\n{prompt}\n{context}"}], False
        tools = [{"function": {"name": name}} for name in self.tools]
        while True:
            reply = self.model.reply(ModelRequest({"messages": [*messages], "tools": tools}))
            for call in reply.get("tool_calls", ()):
                use = call["function"]
                result = self.call(use["name"], json.loads(use["arguments"]))
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
            if self.model.tokens_in_use > 1:
                self.fire("PreCompact", trigger="auto")
                messages = [{"role": "user", "content": "A summary"}]
            if "tool_calls" not in reply:
                stop = self.fire(stop_event, stop_hook_active=is_forced, **who)
                if not (is_forced := stop.get("decision") == "block"):
                    return reply["content"]
                messages.append({"role": "user", "content": stop["reason"]})


def run(argv, folder, home, model, env):
    session = Session(folder, model, env)
    try:
        answer = session.turn(
            session.fire("SessionStart", source="new")["context"], argv[-1], "Stop", {}
        )
    finally:
        session.close()
    model.prompted = session.prompted
    return subprocess.CompletedProcess(argv, 0, answer.encode(), b"")


def arguments(prompt):
    return [prompt]


def shell(command):
    return "run_in_terminal", {"command": command, "explanation": "Run", "isBackground": False}


def write(path, text):
    return "create_file", {"filePath": path, "content": text}


def our_tool(name, request):
    return PREFIX + name
