"""How soon the installed MCP entry lists its tools, as a ratio to a bare interpreter."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from rig import Case, Installed, compare

TARGET = 6.0
CLIENT = {"capabilities": {}, "clientInfo": {"name": "benchmark", "version": "1"}}
SAVE = {"name": "memory_save", "arguments": {"summary": "Run UNIQUE"}}


def session(method: str, params: dict[str, object]) -> str:
    """A client's handshake, and one request."""
    messages: list[dict[str, object]] = [
        {"id": 1, "method": "initialize", "params": {"protocolVersion": "2025-11-25", **CLIENT}},
        {"method": "notifications/initialized"},
        {"id": 2, "method": method, "params": params},
    ]
    return "".join(json.dumps({"jsonrpc": "2.0", **message}) + "\n" for message in messages)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=60)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as folder:
        root = Installed(Path(folder) / "repo").root
        entry = json.loads((root / ".github/mcp.json").read_text())["mcpServers"]["tierkeep"]
        argv = [entry["command"], *entry["args"]]
        listing, saving = session("tools/list", {}), session("tools/call", {**SAVE})
        cases = [
            Case("start, list the tools, end", argv, root, listing, TARGET, '"dev_commit"'),
            Case("start, save, end", argv, root, saving, None, '"isError": false'),
        ]
        return int(not compare(cases, rounds))


if __name__ == "__main__":
    sys.exit(main())
