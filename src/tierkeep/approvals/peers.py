"""Who is at the other end of a connection within this machine. Only Linux tells."""

from __future__ import annotations

import os
import sys

from tierkeep.workspace import files, process_table

# An IPv4 address and a port.
Address = tuple[str, int]
_ESTABLISHED = "01"
_READINGS = 4
# How the table of IPv6 sockets starts an IPv4 address.
_MAPPED = f"{0:016}{int.from_bytes(bytes([0, 0, 255, 255]), sys.byteorder):08X}"


class Peer:
    """`lines` has each process that holds the socket, with its ancestors, where they are known."""

    def __init__(self) -> None:
        self.has_hung_up = False
        self.is_another_user = False
        self.lines: list[list[process_table.Process]] = []


def _spelled(address: Address) -> str:
    packed = bytes(map(int, address[0].split(".")))
    return f"{int.from_bytes(packed, sys.byteorder):08X}:{address[1]:04X}"


def _sockets() -> dict[tuple[str, str], list[str]]:
    """The kernel's row for each TCP socket, by its own address and the remote one."""
    found = {}
    for table in ("tcp6", "tcp"):
        try:
            text = (files.read(f"/proc/net/{table}") or b"").decode()
        except OSError:
            continue
        for row in map(str.split, text.splitlines()[1:]):
            ends = row[1].removeprefix(_MAPPED), row[2].removeprefix(_MAPPED)
            if ends not in found or row[3] == _ESTABLISHED:
                found[ends] = row
    return found


def _row(own: Address, remote: Address) -> list[str] | None:
    """A reading may skip a row while other sockets come and go."""
    ends = _spelled(own), _spelled(remote)
    return next(filter(None, (_sockets().get(ends) for _ in range(_READINGS))), None)


def identify(client: Address, server: Address) -> Peer:
    peer = Peer()
    if sys.platform != "linux":
        return peer
    if theirs := _row(client, server):
        # Root relays connections for others, as it does under WSL.
        peer.is_another_user = int(theirs[7]) not in (0, os.getuid())
        holders = process_table.socket_holders(theirs[9])
        peer.lines = list(filter(None, map(process_table.ancestors, holders)))
    # To send and leave at once must not pass for being out of sight.
    if not peer.lines and _sockets():
        ours = _row(server, client)
        peer.has_hung_up = not ours or ours[3] != _ESTABLISHED
    return peer
