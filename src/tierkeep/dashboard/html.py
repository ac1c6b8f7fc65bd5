"""Renders templates. Values are escaped, credentials redacted and hidden characters shown."""

from __future__ import annotations

import re
import shlex
import time
from functools import cache, lru_cache

import jinja2
from markupsafe import Markup
from starlette.responses import HTMLResponse, Response

from tierkeep.dashboard import markdown
from tierkeep.memory import metadata
from tierkeep.workspace import clock, package_files, text_files
from tierkeep.workspace.text import credentials, hidden_characters

ASSETS = {"/style.css": "text/css", "/icon.svg": "image/svg+xml"}
_SHORT = 300
_UNITS = (("day", clock.DAY), ("hour", clock.HOUR), ("minute", clock.MINUTE))
_FOR_TOOLS = re.compile(r"[-+]?(\d{4}-\d\d-\d\dT[\d:+-]{14}|<!-- tk-record [^>]*-->)?\s*")


@cache
def _files() -> dict[str, str]:
    """Read through `package_files`, since under the launcher they are in the engine's archive."""
    return {
        name: data.decode()
        for name, data in package_files.folder_files("dashboard/templates").items()
    }


def _sanitized(text: str) -> str:
    return hidden_characters.reveal(
        credentials.redact(text_files.repair_stray_bytes(text).replace("\r\n", "\n"))
    )


_sanitized_short = lru_cache(maxsize=8192)(_sanitized)


def _finalize(value: object) -> object:
    if isinstance(value, (Markup, int, float)):
        return value
    text = "" if value is None else str(value)
    return _sanitized_short(text) if len(text) < _SHORT else _sanitized(text)


def _lines(diff: str) -> list[str]:
    """Sanitize before splitting, since a credential may span lines."""
    return _sanitized(diff).split("\n")


def _gist(diff: str) -> str:
    """Without the tools' comments and time stamps, which every save changes."""
    lines = [metadata.split(line)[0] for line in diff.split("\n")]
    return "\n".join([line for line in lines if not _FOR_TOOLS.fullmatch(line)]) or diff


def _with_code(text: str) -> Markup:
    """For our own messages, which set commands in backticks."""
    pieces = _sanitized(text).split("`")
    if len(pieces) % 2 == 0:
        return Markup("{}").format("`".join(pieces))
    forms = (Markup("{}"), Markup("<code>{}</code>"))
    return Markup().join(forms[n % 2].format(piece) for n, piece in enumerate(pieces))


def _when(moment: float | str | None, otherwise: str = "") -> Markup | str:
    """How long ago or from now, with the exact time as its title."""
    then, now = clock.parse(moment) if isinstance(moment, str) else moment, time.time()
    if then is None:
        return otherwise
    seconds = abs(now - then)
    # The largest unit of which there are two, since "1 day" could be anything up to 47 hours.
    units = [(round(seconds / size), name) for name, size in _UNITS if seconds >= 2 * size]
    if not units:
        words = "in a moment" if then > now else "just now"
    else:
        words = ("in {}" if then > now else "{} ago").format(_counted(*units[0]))
    return Markup('<time datetime="{0}" title="{0}">{1}</time>').format(clock.stamp(then), words)


def _exactly(stamp: str) -> str:
    """The day and the time, in the time zone that the stamp is in."""
    at = clock.parse_datetime(stamp)
    return f"{at:%a} {at.day} {at:%b %Y, %H:%M}"


def _markdown(text: str) -> Markup:
    return Markup('<div class="prose">{}</div>').format(markdown.render(_sanitized(text)))


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _size(size: int) -> str:
    return f"{size} B" if size < 1000 else f"{size / 1000:,.1f} kB".replace(".0 ", " ")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.DictLoader(_files()),
        autoescape=True,
        finalize=_finalize,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(code=_with_code, gist=_gist, lines=_lines, when=_when)
    environment.filters.update(counted=_counted, n="{:,}".format, quoted=shlex.quote, size=_size)
    environment.filters.update(exactly=_exactly, markdown=_markdown)
    environment.globals.update(zip=zip)
    return environment


def compile_all() -> None:
    for name in _environment().list_templates(["html"]):
        _environment().get_template(name)


def page(template: str, values: dict[str, object], status: int = 200) -> Response:
    return HTMLResponse(_environment().get_template(f"{template}.html").render(values), status)


def error_page(title: str, text: str, status: int) -> Response:
    """A page that reveals nothing about the repository, so it needs no session."""
    return page("denied", {"title": title, "text": text}, status)


def asset(path: str) -> Response:
    return Response(_files()[path[1:]], media_type=ASSETS[path])
