"""What a test needs beyond Python and git, and the markers that declare it.

A test whose program or library is missing is skipped, but in CI it fails. A test that asks for a
program without the matching marker always fails, so that `--fast` can rely on the markers.
"""

import importlib
import os
import shutil
from pathlib import Path

import pytest

# These programs have a marker of their own. Any other that is not basic needs `external`.
MARKERS = {
    "copilot": "copilot",
    "claude": "claude",
    "codex": "codex",
    "pwsh": "pwsh",
    "initdb": "postgres",
    "chromium": "browser",
}
BASIC_PROGRAMS = {"git", "bash", "sh", "cat", "env", "dirname", "false"}
# The libraries of the optional extras. Tierkeep's own dependencies are never optional.
OPTIONAL_LIBRARIES = {
    *(
        "anyio",
        "copilot",
        "jinja2",
        "mcp",
        "playwright",
        "psycopg",
        "pydantic",
        "starlette",
        "uvicorn",
    ),
}
# These variables name another build of a program.
_OVERRIDES = {"copilot": "COPILOT_BIN", "chromium": "CHROMIUM_BIN"}

# The names of the running test's markers. conftest.py sets them before each test.
current_markers = set()

# For `parametrize`: the two shells in which Copilot runs hook entries.
HOOK_SHELLS = ["bash", pytest.param("powershell", marks=pytest.mark.pwsh)]


def in_ci():
    return bool(os.environ.get("CI"))


def _report_missing(name):
    (pytest.fail if in_ci() else pytest.skip)(f"{name} is not installed")


def require_marker(marker, reason):
    if marker not in current_markers:
        pytest.fail(f"This test {reason}, so it needs @pytest.mark.{marker}.")


def require_program(name):
    """Return the path of a program that the running test has declared with a marker."""
    if name not in BASIC_PROGRAMS:
        require_marker(MARKERS.get(name, "external"), f"runs {name}")
    found = shutil.which(os.environ.get(_OVERRIDES[name], name) if name in _OVERRIDES else name)
    if name == "initdb":  # Debian keeps PostgreSQL's server off the PATH.
        found = max(map(str, Path("/usr/lib/postgresql").glob("*/bin/initdb")), default=found)
    return found or _report_missing(name)


def require_library(name):
    """Import an optional library. An import at the top of a test file needs no such call."""
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError:
        return _report_missing(name)


def package_index_variables():
    """The variables that tell pip and uv how to reach the package index."""
    require_marker("external", "installs packages")
    return {
        name: value
        for name, value in os.environ.items()
        if name.startswith(("PIP_", "UV_", "SSL_")) or name.upper().endswith("_PROXY")
    }
