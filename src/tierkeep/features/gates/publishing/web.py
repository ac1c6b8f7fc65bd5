"""Checks web links, without letting a page direct requests at a private network."""

from __future__ import annotations

import http.client
import ipaddress
import socket
import ssl
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote, urljoin, urlsplit

MAX_LINKS = 200
_TIMEOUT_SECONDS, _MAX_REDIRECTS = 10, 5
# These statuses mean that the page exists, but refuses scripts.
_BLOCKS_SCRIPTS = (401, 403, 429, 999)


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address.partition("%")[0])
    if isinstance(ip, ipaddress.IPv6Address):
        if ip in ipaddress.ip_network("64:ff9b::/96"):
            return is_public(str(ipaddress.IPv4Address(int(ip) & 0xFFFFFFFF)))
        if inner := ip.ipv4_mapped or ip.sixtofour:
            return is_public(str(inner))
    return ip.is_global and not (ip.is_multicast or ip.is_reserved)


def _connect(host: str, port: int, private_hosts: Sequence[str]) -> socket.socket:
    """Connect to the very address that was checked, since a second look-up could give another."""
    *others, last = [str(r[4][0]) for r in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
    if host not in map(str.lower, private_hosts) and not all(map(is_public, (*others, last))):
        raise ValueError(f"{host} has a private address, so it was not tried")
    for address in others[:2]:
        try:
            return socket.create_connection((address, port), _TIMEOUT_SECONDS)
        except OSError:
            pass
    return socket.create_connection((last, port), _TIMEOUT_SECONDS)


def _get(url: str, private_hosts: Sequence[str]) -> tuple[int, str | None]:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("it leads to no web address")
    host, secure = parts.hostname, parts.scheme == "https"
    port = parts.port or (443 if secure else 80)
    connection = (http.client.HTTPSConnection if secure else http.client.HTTPConnection)(host, port)
    connection.sock = _connect(host, port, private_hosts)
    try:
        if secure:
            context = ssl.create_default_context()
            connection.sock = context.wrap_socket(connection.sock, server_hostname=host)
        path = f"{parts.path}?{parts.query}" if parts.query else parts.path
        path = quote(path, "%/?=&:@+,;!$'()*")
        connection.request("GET", path or "/", headers={"User-Agent": "tierkeep-link-check"})
        with connection.getresponse() as response:
            return response.status, response.getheader("Location")
    finally:
        connection.close()


def _check_url(url: str, private_hosts: Sequence[str]) -> str | None:
    try:
        url = urljoin("https:", url)
        for _ in range(_MAX_REDIRECTS + 1):
            status, location = _get(url, private_hosts)
            if not (300 <= status < 400 and location):
                return None if status < 400 or status in _BLOCKS_SCRIPTS else f"answers {status}"
            url = urljoin(url, location)
    except (OSError, ValueError, http.client.HTTPException) as error:
        return f"cannot be reached: {error}"
    return f"is redirected more than {_MAX_REDIRECTS} times"


def check_urls(urls: Iterable[str], private_hosts: Sequence[str]) -> dict[str, str | None]:
    """Map each URL to what is wrong with it, or to None."""
    errors = dict.fromkeys(urls, f"was not tried: one call tries {MAX_LINKS}")
    tried = list(errors)[:MAX_LINKS]
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(lambda url: _check_url(url, private_hosts), tried)
    return errors | dict(zip(tried, results, strict=True))
