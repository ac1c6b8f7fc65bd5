"""Identifies the process at the other end of a local connection. This works only on Linux."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass, field

from tierkeep.workspace import files, process_table

# An IPv4 address and a port.
Address = tuple[str, int]
_ESTABLISHED = "01"
_READ_ATTEMPTS = 4
# The table of IPv6 sockets gives an IPv4 address this prefix.
_MAPPED = f"{0:016}{int.from_bytes(bytes([0, 0, 255, 255]), sys.byteorder):08X}"


@dataclass
class Peer:
    """`ancestries` has each known process that holds the socket, followed by its ancestors."""

    has_hung_up: bool = False
    is_another_user: bool = False
    ancestries: list[list[process_table.Process]] = field(default_factory=list)


def _proc_address(address: Address) -> str:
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


def _socket_row(own: Address, remote: Address) -> list[str] | None:
    """Read the table several times, since a read can skip a row while other sockets change."""
    ends = _proc_address(own), _proc_address(remote)
    return next(filter(None, (_sockets().get(ends) for _ in range(_READ_ATTEMPTS))), None)


def identify(client: Address, server: Address) -> Peer:
    peer = Peer()
    if sys.platform != "linux":
        return peer
    if client_row := _socket_row(client, server):
        # Root relays connections for others, as it does under WSL.
        peer.is_another_user = int(client_row[7]) not in (0, os.getuid())
        holders = process_table.socket_holders(client_row[9])
        peer.ancestries = list(filter(None, map(process_table.ancestors, holders)))
    # A client that sends and disconnects at once must not count as merely hidden.
    if not peer.ancestries and _sockets():
        server_row = _socket_row(server, client)
        peer.has_hung_up = not server_row or server_row[3] != _ESTABLISHED
    return peer
