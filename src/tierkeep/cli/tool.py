"""`tierkeep tool`: calls a tool from the shell."""

from __future__ import annotations

import os
import sys
import time

from tierkeep.memory import caller
from tierkeep.tools import dispatch
from tierkeep.workspace import jsontext
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import locate_pack

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser
    from collections.abc import Iterator

    from tierkeep.workspace.repo import Repo

MAX_CALL_BYTES = 4_000_000
_USAGE = "tierkeep tool NAME [--agent NAME] [JSON]"


def arguments(parser: ArgumentParser) -> None:
    """For `--help` alone."""
    from tierkeep.tools.registry import TOOLS

    parser.add_argument("name", metavar="NAME", help=", ".join(TOOLS))
    parser.add_argument("--agent", metavar="NAME", help="who is calling (default: default)")
    parser.add_argument(
        "json",
        metavar="JSON",
        nargs="?",
        help="the arguments, as one object; without it, one call for each line of standard input",
    )


def _parse(words: list[str]) -> tuple[list[str], str | None] | None:
    positional, agent = [], None
    rest = iter(words)
    for word in rest:
        flag, equals, value = word.partition("=")
        if flag == "--agent":
            if not (agent := value if equals else next(rest, "")):
                return None
        elif word.startswith("-") and word != "-":
            return None
        elif word != "-":
            positional.append(word)
    return (positional, agent) if 1 <= len(positional) <= 2 else None


def _is_json(data: bytes) -> bool:
    try:
        jsontext.loads(data.decode())
    except ValueError:
        return False
    return True


def _from_stdin() -> Iterator[bytes]:
    """Each line as it comes. One object may also be spread over all of the lines."""
    stream, first = sys.stdin and not sys.stdin.isatty() and sys.stdin.buffer, True
    while stream and (line := stream.readline(MAX_CALL_BYTES + 1)):
        if len(line) > MAX_CALL_BYTES:
            yield line
            return
        line = line.removeprefix(b"\xef\xbb\xbf")  # PowerShell 5.1 begins a pipe with this mark.
        if not line.strip():
            continue
        if first and not _is_json(line):
            whole = line + stream.read(MAX_CALL_BYTES) + stream.readline(MAX_CALL_BYTES)
            yield from [whole] if _is_json(whole) else filter(bytes.strip, whole.split(b"\n"))
        else:
            yield line
        first = False
    if first:
        yield b"{}"


def _caller(agent: str | None, among_arguments: object) -> caller.Caller:
    """The identity that the hook put in the environment overrides any that the caller claims."""
    try:
        stamped = caller.from_stamp(jsontext.loads(os.environ.get(caller.VARIABLE) or "{}"))
    except ValueError:
        stamped = caller.Caller()
    if not stamped.stamped:
        return caller.Caller(agent) if agent else caller.from_stamp(among_arguments)
    if agent not in (None, stamped.agent):
        raise Refusal(f"You are the agent {stamped.agent}, and cannot call a tool as another.")
    return stamped


def _call(repo: Repo, name: str, agent: str | None, data: bytes) -> dict[str, object]:
    if len(data) > MAX_CALL_BYTES:
        return {"error": f"The arguments are larger than {MAX_CALL_BYTES:,} bytes."}
    try:
        given = jsontext.loads(data.decode() or "{}")
    except ValueError as error:
        example = dispatch.find(name).example
        return {"error": f"The arguments are not JSON in UTF-8: {error}. They look like: {example}"}
    stamp = given.pop(caller.ARGUMENT, None) if isinstance(given, dict) else None
    return dispatch.call_for_client(repo, name, given, _caller(agent, stamp), time.time())


def run(words: list[str], launcher: str | None) -> int:
    parsed = _parse(words)
    if parsed is None:
        print(f"usage: {_USAGE}\nPut the JSON in quotes, so that it is one word.", file=sys.stderr)
        return 2
    (name, *inline), agent = parsed
    refused = False
    try:
        repo = locate_pack(launcher)
        if elsewhere := dispatch.command_with_libraries(repo, name, ["tool", *words]):
            from tierkeep.workspace import processes

            processes.replace_process(elsewhere)
        for data in [os.fsencode(inline[0])] if inline else _from_stdin():
            result = _call(repo, name, agent, data)
            refused = refused or "error" in result
            print(jsontext.dumps(result), flush=True)
    except Refusal as refusal:
        print(jsontext.dumps({"error": str(refusal)}))
        return 1
    return int(refused)
