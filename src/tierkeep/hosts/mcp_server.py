"""The tools as an MCP server on standard input and output, with the standard library alone.

The server keeps no state between requests. So it serves clients that open with `initialize` and
those that send their version with every request, and a client may change from one to the other,
as Copilot does after a slow start.
"""

from __future__ import annotations

import os
import sys
import threading
import time

from tierkeep import __version__
from tierkeep.hosts import tool_list
from tierkeep.policy import current
from tierkeep.workspace import jsontext, processes
from tierkeep.workspace.errors import Refusal, describe_os_error

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import BinaryIO

    from tierkeep.workspace.repo import Repo

    Object = dict[str, object]

MAX_MESSAGE_BYTES = 16_000_000
# Past this many, further requests wait in the pipe until one has been answered.
MAX_IN_FLIGHT = 256
_HANDSHAKE_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
_PER_REQUEST_VERSIONS = ("2026-07-28",)
_VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
_SERVER_KEY = "io.modelcontextprotocol/serverInfo"
_SERVER = {"name": "tierkeep", "version": __version__}
_CAPABILITIES = {"tools": {"listChanged": False}}
# The list of tools depends on the repository's policy, which may change at any time.
_NOT_CACHED = {"cacheScope": "private", "ttlMs": 0}

_PARSE_ERROR = -32700
_INVALID_REQUEST = -32600
_METHOD_NOT_FOUND = -32601
_INVALID_PARAMS = -32602
_INTERNAL_ERROR = -32603
_UNSUPPORTED_VERSION = -32022


class _ProtocolError(Exception):
    def __init__(self, code: int, message: str, data: object = None) -> None:
        super().__init__(message)
        self.code = code
        self.data = data


def _error(request_id: object, code: int, message: str, data: object = None) -> Object:
    error: Object = {"code": code, "message": message}
    if data is not None:
        error["data"] = data
    return {"jsonrpc": "2.0", "id": request_id, "error": error}


def _list_tools(repo: Repo) -> Object:
    tools = [
        {
            "name": tool.name,
            "description": tool.description,
            "inputSchema": tool.listed_schema,
            "annotations": {"readOnlyHint": tool.reads},
        }
        for tool in tool_list.tools(repo, current.load(repo))
    ]
    return {"tools": tools}


def _run_tool(repo: Repo, name: str, arguments: object, stamp: object) -> Object:
    from tierkeep.memory import caller
    from tierkeep.tools import dispatch

    who = caller.from_stamp(stamp)
    elsewhere = dispatch.command_with_libraries(repo, name, ["tool", name])
    if elsewhere is None:
        return dispatch.call_for_client(repo, name, arguments, who, time.time())
    env = {**os.environ, caller.VARIABLE: jsontext.dumps(who.as_stamp() if who.stamped else {})}
    stdin = jsontext.dumps(arguments).encode()
    done = processes.run(elsewhere, cwd=repo.root, stdin=stdin, env=env)
    if not done.stdout.startswith(b"{"):
        raise Refusal(f"{name} failed. {processes.error_tail(done)}")
    result: Object = jsontext.loads(done.stdout.decode())
    return result


def _call_tool(repo: Repo, params: Object) -> Object:
    """A refusal is a result and not a protocol error, so that the model gets to read it."""
    import json

    from tierkeep.memory import caller

    name, arguments = params.get("name"), params.get("arguments")
    if not isinstance(name, str):
        raise _ProtocolError(_INVALID_PARAMS, "`name` must be the name of a tool.")
    stamp = arguments.pop(caller.ARGUMENT, None) if isinstance(arguments, dict) else None
    try:
        result = _run_tool(repo, name, arguments, stamp)
    except Refusal as refusal:
        result = {"error": str(refusal)}
    text = json.dumps(result, ensure_ascii=False).encode(errors="replace").decode()
    return {"content": [{"type": "text", "text": text}], "isError": "error" in result}


def _result(repo: Repo, method: str, params: Object) -> Object:
    if method == "initialize":
        wanted = params.get("protocolVersion")
        agreed = wanted if wanted in _HANDSHAKE_VERSIONS else _HANDSHAKE_VERSIONS[-1]
        return {"protocolVersion": agreed, "capabilities": _CAPABILITIES, "serverInfo": _SERVER}
    meta = params.get("_meta")
    version = meta.get(_VERSION_KEY) if isinstance(meta, dict) else None
    if version is not None and version not in _PER_REQUEST_VERSIONS:
        versions = {"supported": _PER_REQUEST_VERSIONS, "requested": str(version)[:100]}
        raise _ProtocolError(_UNSUPPORTED_VERSION, "Unsupported protocol version", versions)
    result: Object
    if method == "ping":
        result = {}
    elif method == "server/discover" and version:
        result = {"supportedVersions": _PER_REQUEST_VERSIONS, "capabilities": _CAPABILITIES}
    elif method == "tools/list":
        result = _list_tools(repo)
    elif method == "tools/call":
        result = _call_tool(repo, params)
    else:
        raise _ProtocolError(_METHOD_NOT_FOUND, "Method not found")
    if version:
        result.update({"resultType": "complete", "_meta": {_SERVER_KEY: _SERVER}})
        if method in ("server/discover", "tools/list"):
            result.update(_NOT_CACHED)
    return result


def _id_of(message: object, key: str = "id") -> str | int | None:
    value = message.get(key) if isinstance(message, dict) else None
    return value if isinstance(value, (str, int)) and not isinstance(value, bool) else None


def _response(repo: Repo, message: object) -> Object | None:
    """The answer to one message, or None for a notification or a response, which get none."""
    request_id = _id_of(message)
    if not isinstance(message, dict) or message.get("jsonrpc") != "2.0":
        return _error(request_id, _INVALID_REQUEST, "This is not a JSON-RPC 2.0 message.")
    method, params = message.get("method"), message.get("params")
    if method is None and ("result" in message or "error" in message):
        return None
    if not isinstance(method, str) or ("id" in message and request_id is None):
        return _error(request_id, _INVALID_REQUEST, "A request needs a `method` and an `id`.")
    if request_id is None:
        return None
    if not isinstance(params, (dict, type(None))):
        return _error(request_id, _INVALID_PARAMS, "`params` must be an object.")
    try:
        return {"jsonrpc": "2.0", "id": request_id, "result": _result(repo, method, params or {})}
    except _ProtocolError as error:
        return _error(request_id, error.code, str(error), error.data)
    except (Refusal, OSError) as error:
        reason = describe_os_error(error) if isinstance(error, OSError) else str(error)
        return _error(request_id, _INTERNAL_ERROR, reason)
    except Exception as error:
        from tierkeep.workspace import crash_log

        logged = crash_log.record(repo, "the MCP server", error)
        return _error(request_id, _INTERNAL_ERROR, f"{crash_log.summary(error)}. {logged}")


class _Connection:
    """Answers each request about tools in its own thread, so that a slow one blocks no other."""

    def __init__(self, repo: Repo, output: BinaryIO) -> None:
        self._repo = repo
        self._output = output
        self._writing = threading.Lock()
        self._slots = threading.Semaphore(MAX_IN_FLIGHT)
        # Each request that is being worked on, with an event that is set if it is cancelled.
        self._in_flight: dict[str | int | None, threading.Event] = {}

    def send(self, message: object) -> None:
        line = jsontext.dumps(message).encode() + b"\n"
        with self._writing:
            try:
                self._output.write(line)
                self._output.flush()
            except OSError:
                pass  # The client has gone. The calls in flight still run to their end.

    def receive(self, message: object) -> None:
        fields = message if isinstance(message, dict) else {}
        if fields.get("method") == "notifications/cancelled":
            # Only the answer is dropped, since stopping a write half way could lose work.
            request_id = _id_of(fields.get("params"), "requestId")
            if request_id is not None and (cancelled := self._in_flight.get(request_id)):
                cancelled.set()
        elif isinstance(message, list) or fields.get("method") in ("tools/list", "tools/call"):
            self._slots.acquire()
            cancelled = self._in_flight[_id_of(message)] = threading.Event()
            threading.Thread(target=self._answer, args=(message, cancelled)).start()
        elif response := _response(self._repo, message):
            self.send(response)

    def _answer(self, message: object, cancelled: threading.Event) -> None:
        try:
            response: object
            if isinstance(message, list) and message:  # Version 2025-03-26 has batches.
                response = [one for item in message if (one := _response(self._repo, item))]
            else:
                response = _response(self._repo, message)
            self._in_flight.pop(_id_of(message), None)
            if response and not cancelled.is_set():
                self.send(response)
        finally:
            self._slots.release()

    def finish(self) -> None:
        """Wait until every request has been answered."""
        for _ in range(MAX_IN_FLIGHT):
            self._slots.acquire()


def _take_standard_streams() -> tuple[BinaryIO, BinaryIO]:
    """Keep the pipes for the protocol, so that no `print` or child process can touch them."""
    streams = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(sys.stderr.fileno(), 1)
    return streams


def _lines(stream: BinaryIO) -> Iterator[bytes | None]:
    """Each line that is not blank. One that is too long is skipped, and comes as None."""
    while line := stream.readline(MAX_MESSAGE_BYTES + 1):
        if len(line) > MAX_MESSAGE_BYTES:
            while line and not line.endswith(b"\n"):
                line = stream.readline(1 << 20)
            yield None
        elif line.strip():
            yield line


def serve(repo: Repo) -> None:
    """Serve until standard input ends and every request has been answered."""
    requests, responses = _take_standard_streams()
    connection = _Connection(repo, responses)
    for line in _lines(requests):
        if line is None:
            too_long = f"A message may have at most {MAX_MESSAGE_BYTES:,} bytes."
            connection.send(_error(None, _INVALID_REQUEST, too_long))
            continue
        try:
            message = jsontext.loads(line.decode())
        except ValueError as error:
            connection.send(_error(None, _PARSE_ERROR, f"This is not JSON in UTF-8: {error}"))
        else:
            connection.receive(message)
    connection.finish()
