"""curl and wget, whose output file is named by an option or by the URL."""

from __future__ import annotations

import os

from tierkeep.shell.programs.options import ParsedArgs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.programs import ProgramCall

_CURL_RECORDS = "-c --cookie-jar -D --dump-header --trace --trace-ascii --stderr --etag-save"
_CURL_VALUED = """
    -o --output --output-dir --url -A -b -C -d --data --data-binary --data-raw -e -E -F --form -H
    --header -K --config -m -r -T --upload-file -u --user -U -w --write-out -x -X --request -y -Y -z
    --retry --max-time --connect-timeout
"""
_WGET_RECORDS = "-o --output-file -a --append-output --save-cookies"
_WGET_VALUED = "-O --output-document -P --directory-prefix -e -i -t -T -U -w -l -A -R --header"


def _remote_name(address: str) -> str:
    return address.partition("#")[0].partition("?")[0].rpartition("/")[2]


def _curl(call: ProgramCall) -> None:
    options = ParsedArgs(call.args, f"{_CURL_VALUED} {_CURL_RECORDS}")
    names = options.values("-o --output")
    if options.has("-O --remote-name --remote-name-all"):
        names += map(_remote_name, options.operands + options.values("--url"))
    folder = options.value("--output-dir")
    paths = [os.path.join(folder, name) for name in names if name not in ("", "-")]
    call.write("write", *paths, *(name for name in options.values(_CURL_RECORDS) if name != "-"))
    if options.has("-J --remote-header-name -K --config"):
        call.mark_opaque()


def _wget(call: ProgramCall) -> None:
    options = ParsedArgs(call.args, f"{_WGET_VALUED} {_WGET_RECORDS}")
    names = options.values("-O --output-document")
    if not names and not options.has("--spider"):
        call.mark_opaque()
        folder = options.value("-P --directory-prefix")
        names = [os.path.join(folder, _remote_name(a) or "index.html") for a in options.operands]
    call.write("write", *(name for name in names + options.values(_WGET_RECORDS) if name != "-"))


HANDLERS = {"curl": _curl, "wget": _wget}
