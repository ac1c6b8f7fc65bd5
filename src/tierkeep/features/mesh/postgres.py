"""The mesh on a PostgreSQL server."""

from __future__ import annotations

import atexit
import math
import threading
from collections.abc import Callable
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus

from tierkeep.features.mesh.settings import VARIABLE
from tierkeep.features.mesh.store import MeshStore
from tierkeep.workspace.errors import Refusal

_LOCK = int.from_bytes(b"tierkeep", "big")
_CONNECT_SECONDS = 10
# How long a client that has gone silent may hold the lock.
_IDLE_SECONDS = 30
# A connection costs more than a call, so one is kept this long for the next of a burst.
_SPARE_SECONDS = 2
_spare: dict[str, tuple[psycopg.Connection[Any], threading.Timer]] = {}
_spare_lock = threading.Lock()
# The driver's words can quote any part of the URL, so they only choose among ours.
_CAUSES = {
    "password": "the server did not accept the user and password",
    "pg_hba": "the server does not admit this machine or user",
    "does not exist": "the server has no such database or user",
    "timeout": "the server did not answer in time",
    "host name": "the server's name is not known",
    "resolve host": "the server's name is not known",
    "too many": "the server has too many connections",
    "certificate": "the server's certificate was not accepted",
    "support ssl": "the server does not offer TLS",
    "invalid": "an option in the URL is not valid",
}
_STATES = {
    "55P03": "another client held it for too long",
    "57014": "another client held it for too long, or the server is too slow",
    "42501": "the user may not create or change its tables",
    "3F000": "the user has no schema to create its tables in",
    "25006": "the server is read-only",
    "22P05": "the database's encoding is not UTF-8",
}


def _connect(url: str, wait: float) -> psycopg.Connection[Any]:
    defaults = {"tcp_user_timeout": _IDLE_SECONDS * 1000, "keepalives_idle": _IDLE_SECONDS // 2}
    fixed = {"connect_timeout": math.ceil(min(wait, _CONNECT_SECONDS)), "client_encoding": "utf8"}
    try:
        options: dict[str, Any] = {**defaults, **conninfo_to_dict(url), **fixed}
        # Prepared statements would not survive a connection pooler.
        return psycopg.connect(**options, autocommit=True, prepare_threshold=None)
    except (psycopg.ProgrammingError, ValueError):
        cause = "it is not a valid URL (in a password, write @ as %40 and % as %25)"
    except psycopg.Error as error:
        message = str(error).lower()
        causes = (cause for words, cause in _CAUSES.items() if words in message)
        cause = next(causes, "the server is down or out of reach")
    raise Refusal(f"The mesh at {VARIABLE} cannot be used: {cause}. Nothing was changed.")


def _begin(wait: float) -> str:
    return (
        "BEGIN ISOLATION LEVEL READ COMMITTED;"
        f"SET LOCAL statement_timeout = {math.ceil(wait * 1000)};"
        f"SET LOCAL idle_in_transaction_session_timeout = {_IDLE_SECONDS * 1000};"
        f"SELECT pg_advisory_xact_lock({_LOCK})"
    )


def _take_spare(url: str) -> psycopg.Connection[Any] | None:
    with _spare_lock:
        connection, timer = _spare.pop(url, (None, None))
    if timer:
        timer.cancel()
    return connection


@atexit.register
def _close_spare(*urls: str) -> None:
    for url in urls or list(_spare):
        if connection := _take_spare(url):
            connection.close()


def _release(url: str, connection: psycopg.Connection[Any]) -> None:
    """One that is still in its transaction is closed, which rolls that back."""
    with _spare_lock:
        if url in _spare or connection.info.transaction_status != TransactionStatus.IDLE:
            connection.close()
            return
        timer = threading.Timer(_SPARE_SECONDS, _close_spare, [url])
        timer.daemon = True
        _spare[url] = (connection, timer)
        timer.start()


def _connection(url: str, wait: float) -> psycopg.Connection[Any]:
    if spare := _take_spare(url):
        try:
            spare.execute("SELECT 1")
            return spare
        except psycopg.Error:
            spare.close()
    return _connect(url, wait)


def transact(url: str, work: Callable[[MeshStore], dict[str, Any]], wait: float) -> dict[str, Any]:
    connection = _connection(url, wait)
    try:
        connection.execute(_begin(wait))
        store = MeshStore(lambda sql, values: connection.execute(sql.replace("?", "%s"), values))
        store.prepare("SELECT to_regclass('tierkeep_mesh')::text")
        result = work(store)
        store.run("COMMIT")
        return result
    except psycopg.Error as error:
        state = error.sqlstate
        other = f"{type(error).__name__}, SQLSTATE {state}" if state else "the connection was lost"
        raise Refusal(
            f"The mesh at {VARIABLE} cannot be used: {_STATES.get(state or '', other)}. "
            "It is safe to try again."
        ) from None
    finally:
        _release(url, connection)
