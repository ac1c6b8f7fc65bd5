"""A line-level MCP client, which can send malformed messages, unlike the official one."""

import json
import subprocess


def server_command(project):
    """The command that the installed .github/mcp.json starts."""
    entry = json.loads(project.read(".github/mcp.json"))["mcpServers"]["tierkeep"]
    return [entry["command"], *entry["args"]]


def request(number, method, **params):
    return {"jsonrpc": "2.0", "id": number, "method": method, "params": params}


class RawClient:
    def __init__(self, project, argv=None, env=None):
        self.process = subprocess.Popen(
            argv or server_command(project),
            cwd=project.root,
            env={**project.env, **(env or {})},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.__exit__(*error)

    def send(self, message):
        line = message if isinstance(message, bytes) else json.dumps(message).encode()
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def receive(self):
        return json.loads(self.process.stdout.readline())

    def ask(self, message):
        self.send(message)
        return self.receive()

    def call(self, name, arguments):
        """Call a tool, and return its decoded result."""
        result = self.ask(request(name, "tools/call", name=name, arguments=arguments))["result"]
        answer = json.loads(result["content"][0]["text"])
        assert result["isError"] == ("error" in answer)
        return answer

    def rest(self):
        """Read the remaining messages, and assert that the server exits cleanly."""
        lines = self.process.stdout.readlines()
        assert self.process.wait() == 0
        return [json.loads(line) for line in lines]
