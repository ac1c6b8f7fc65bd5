"""Cmdlets that read or write the contents of files."""

from __future__ import annotations

import os

from tierkeep.shell.analysis import UNKNOWN
from tierkeep.shell.powershell.evaluator import set_variable
from tierkeep.shell.powershell.parameters import LITERAL_PATH, PATH_OPTIONS
from tierkeep.shell.powershell.values import as_lines, as_list, collapse, leaf, stem

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.powershell.parameters import Cmdlet, CmdletCall


def _files(call: CmdletCall, piped: bool) -> list[str]:
    found = [path for path in call.paths(piped) if not os.path.isdir(path)]
    return [path for path in found if not (call.has("noclobber") and _is_no_clobber(call, path))]


def _is_no_clobber(call: CmdletCall, path: str) -> bool:
    return os.path.isfile(path) and not call.has("append")


def _get_content(call: CmdletCall) -> None:
    for path in call.paths():
        text = call.walker.analysis.content(path, path)
        call.output += [text] if call.has("raw") else as_lines(text)
    if not call.output or "totalcount" in call.bound or "tail" in call.bound:
        call.output = [UNKNOWN]


def _set_content(call: CmdletCall) -> None:
    for path in _files(call, piped="value" in call.bound or call.name == "clear-content"):
        value = None if call.name == "clear-content" else call.piped_or("value")
        call.walker.write_text(path, value, append=call.name == "add-content")
    if call.has("passthru"):
        call.output = as_list(call.piped_or("value"))


def _out_file(call: CmdletCall) -> None:
    value = call.piped_or("inputobject")
    for path in _files(call, piped=False):
        call.walker.write_text(path, value, call.has("append"))
    if call.name == "tee-object":
        call.output = as_list(value)
        if "variable" in call.bound:
            set_variable(call.walker, call.text("variable"), collapse(call.output))


def _export(call: CmdletCall) -> None:
    call.walker.write("write", *_files(call, piped=False))
    if not call.names(piped=False):
        call.walker.analysis.effects.opaque = True


def _download(call: CmdletCall) -> None:
    path = call.walker.locate(call.text("outfile"))
    if path and call.walker.analysis.is_folder(path):
        path = os.path.join(path, leaf(call.text("uri").partition("?")[0]))
    call.walker.write("write", path)
    call.output = [UNKNOWN]


def _compress(call: CmdletCall) -> None:
    path = call.walker.locate(call.text("destinationpath"))
    if path and "." not in leaf(path):
        path += ".zip"
    analysis = call.walker.analysis
    call.walker.write("write", path)
    # Remembered in case the same command unpacks it somewhere else.
    members = analysis.archives[path] = []
    for source in call.paths():
        below = analysis.files_below(source) if analysis.is_folder(source) else [""]
        members += [os.path.join(leaf(source), name).rstrip("/") for name in below]


def _expand(call: CmdletCall) -> None:
    call.walker.analysis.effects.opaque = True
    for archive in call.paths():
        folder = call.walker.locate(call.text("destinationpath") or stem(archive))
        call.walker.emulate("unzip", "-o" if call.has("force") else "-n", archive, "-d", folder)


_CONTENT = f"Path Value | {PATH_OPTIONS} Encoding Stream | Force NoNewline PassThru AsByteStream"
_WEB = """
    Uri | OutFile Method Body Headers ContentType InFile Credential Form Proxy TimeoutSec Token
    UserAgent WebSession SessionVariable Authentication MaximumRedirection MaximumRetryCount |
    PassThru Resume UseBasicParsing
"""
CMDLETS: dict[str, Cmdlet] = {
    "add-content": (_set_content, _CONTENT),
    "clear-content": (_set_content, f"Path | {PATH_OPTIONS} Stream | Force"),
    "compress-archive": (
        _compress,
        f"Path DestinationPath | {LITERAL_PATH} CompressionLevel | Force Update PassThru",
    ),
    "expand-archive": (_expand, f"Path DestinationPath | {LITERAL_PATH} | Force PassThru"),
    "export-alias": (
        _export,
        f"Path Name | {LITERAL_PATH} As Description Scope | Append Force NoClobber PassThru",
    ),
    "export-clixml": (
        _export,
        f"Path | {LITERAL_PATH} InputObject Depth Encoding | Force NoClobber/NoOverwrite",
    ),
    "export-csv": (
        _export,
        f"""Path Delimiter | {LITERAL_PATH} InputObject Encoding QuoteFields UseQuotes | Append
        Force NoClobber/NoOverwrite NoTypeInformation/nti IncludeTypeInformation UseCulture""",
    ),
    "export-formatdata": (_export, f"| Path/FilePath {LITERAL_PATH} InputObject | Force NoClobber"),
    "get-content": (
        _get_content,
        f"""Path | {PATH_OPTIONS} TotalCount/First/Head Tail/Last ReadCount Encoding Delimiter
        Stream | Raw Force Wait AsByteStream""",
    ),
    "invoke-restmethod": (_download, _WEB),
    "invoke-webrequest": (_download, _WEB),
    "out-file": (
        _out_file,
        f"""Path/FilePath Encoding | {LITERAL_PATH} InputObject Width | Append Force NoNewline
        NoClobber/NoOverwrite""",
    ),
    "set-content": (_set_content, _CONTENT),
    "start-bitstransfer": (_download, "Uri/Source OutFile/Destination | Priority DisplayName |"),
    "start-transcript": (
        _export,
        f"Path | {LITERAL_PATH} OutputDirectory | Append Force NoClobber UseMinimalHeader",
    ),
    "tee-object": (
        _out_file,
        f"Path/FilePath | {LITERAL_PATH} InputObject Variable Encoding | Append",
    ),
}
