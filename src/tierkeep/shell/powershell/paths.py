"""PowerShell's paths: providers, drives, wildcards and listings of the real disk."""

from __future__ import annotations

import os

from tierkeep.shell.analysis import UNKNOWN
from tierkeep.shell.powershell.values import forward_slashes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.analysis import Analysis, ShellScope
    from tierkeep.shell.patterns import Pattern

_OTHER_PROVIDERS = ("alias", "cert", "env", "function", "hkcu", "hklm", "variable", "wsman")
_DEVICES = ("nul", "nul:", "con", "//./nul")
_MAX_LISTING = 2000


def environment(analysis: Analysis, scope: ShellScope, name: str) -> str:
    """An environment variable, ignoring case. UNKNOWN if unset, as the session may have it."""
    for spelling in (name.upper(), name):
        value = analysis.variable(scope, spelling)
        if isinstance(value, str):
            return value
    return UNKNOWN


def home(analysis: Analysis, scope: ShellScope) -> str:
    return environment(analysis, scope, "USERPROFILE" if os.name == "nt" else "HOME")


def locate(analysis: Analysis, scope: ShellScope, text: str) -> str:
    """The absolute path, which may hold UNKNOWN. It is empty if the text names no file."""
    name = forward_slashes(text).removeprefix("//?/")
    if name.upper().endswith("::$DATA"):  # NTFS's name for a file's own content
        name = name[:-7]
    provider, separator, rest = name.partition("::")
    if separator and UNKNOWN not in provider:
        name = rest if provider.lower().endswith("filesystem") else ""
    drive, colon, _ = name.partition("/")[0].lower().partition(":")
    if not name or name.lower() in _DEVICES or (colon and drive in _OTHER_PROVIDERS):
        return ""
    if name == "~" or name.startswith("~/"):
        name = home(analysis, scope) + name[1:]
    elif colon and len(drive) == 1 and drive.isalpha():
        # On other systems, make `C:/x` absolute so that it is not read as a project folder.
        name = name if os.name == "nt" else "/" + name
    elif colon and drive.isalnum():
        return UNKNOWN
    path = name if name[0] == UNKNOWN else os.path.join(scope.cwd, name)
    if UNKNOWN in path:
        return path
    # Unlike the operating system, PowerShell removes `..` before it resolves links.
    return analysis.locate(scope.cwd, os.path.normpath(path))


def may_be_missing(analysis: Analysis, folder: str) -> bool:
    """Whether changing to this folder may fail. A Windows drive on Unix is assumed to exist."""
    foreign = folder[:1] == "/" and folder[2:3] == ":"
    return UNKNOWN not in folder and not foreign and not analysis.is_folder(folder)


def has_wildcard(text: str) -> bool:
    return "*" in text or "?" in text or "[" in text


def wildcard(source: str) -> Pattern:
    from tierkeep.shell.patterns import Pattern

    return Pattern(forward_slashes(source).replace("`", "\\"), extended=False)


def expand(analysis: Analysis, scope: ShellScope, text: str, hidden: bool = False) -> list[str]:
    """The paths that a name with wildcards stands for. Case is ignored, as PowerShell does."""
    pieces = forward_slashes(text).removeprefix("//?/").split("/")
    # Wildcard characters in the working folder's path are literal, even when it came from `$PWD`.
    cwd = forward_slashes(scope.cwd).split("/")
    skipped = len(cwd) if pieces[: len(cwd)] == cwd else 0
    first = next((pos for pos in range(skipped, len(pieces)) if has_wildcard(pieces[pos])), None)
    if first is None or UNKNOWN in text:
        path = locate(analysis, scope, text)
        return [path] if path else []
    root = locate(analysis, scope, "/".join(pieces[:first]) + "/" if first else ".")
    if not root or UNKNOWN in root:
        return [UNKNOWN] if root else []
    found = [root]
    for piece in filter(None, pieces[first:]):
        if has_wildcard(piece):
            pattern = wildcard("*" if piece == "*.*" else piece.lower())
            below = [path for folder in found for path in children(analysis, folder, hidden)]
            found = [path for path in below if pattern.matches(os.path.basename(path).lower())]
        else:
            found = [os.path.normpath(os.path.join(path, piece)) for path in found]
            found = [p for p in found if analysis.locate(root, p) == p and os.path.lexists(p)]
        if not found or not analysis.spend(len(found) // 4):
            break
    # A pattern that matches nothing yet still shows which folder the command is aimed at.
    return (found or [locate(analysis, scope, text)]) if analysis.spend() else [UNKNOWN]


def _is_hidden(name: str) -> bool:
    """Only `.git` counts: Windows hides files by an attribute, which most dotfiles lack."""
    return name == ".git"


def children(analysis: Analysis, folder: str, hidden: bool) -> list[str]:
    try:
        names = os.listdir(folder) if UNKNOWN not in folder and analysis.spend() else []
    except (OSError, ValueError):
        return []
    analysis.spend(len(names) // 4)
    return [os.path.join(folder, name) for name in sorted(names) if hidden or not _is_hidden(name)]


def descendants(analysis: Analysis, folder: str, hidden: bool) -> list[str]:
    """The watched files below a folder with the folders that lead to them, then its children."""
    found: dict[str, None] = {}
    prefix = os.path.join(folder, "")
    for file in analysis.watched(folder):
        names = file[len(prefix) :].split(os.sep)
        if hidden or not any(map(_is_hidden, names)):
            for depth in range(1, len(names) + 1):
                found[prefix + os.sep.join(names[:depth])] = None
    return list(found | dict.fromkeys(children(analysis, folder, hidden)[:_MAX_LISTING]))


class PathFilter:
    """The `-Filter`, `-Include` and `-Exclude` patterns. An unknown pattern matches nothing."""

    __slots__ = ("excluded", "required", "unknown")

    def __init__(self, filters: list[str], included: list[str], excluded: list[str]) -> None:
        filters = ["*" if source == "*.*" else source for source in filters]
        self.required = [_patterns(sources) for sources in (filters, included) if sources]
        self.excluded = _patterns(excluded)
        self.unknown = UNKNOWN in "".join(filters + included + excluded)

    def excludes(self, path: str) -> bool:
        return _matches(self.excluded, path)

    def allows(self, path: str) -> bool:
        if UNKNOWN in path:
            return True
        return not self.excludes(path) and all(_matches(each, path) for each in self.required)


def _patterns(sources: list[str]) -> list[Pattern]:
    if len(sources) > 50:
        return []
    return [wildcard(source.lower()) for source in sources]


def _matches(patterns: list[Pattern], path: str) -> bool:
    name = os.path.basename(path).lower()
    return any(pattern.matches(name) for pattern in patterns)
