"""patch and apply_patch, which write the files that are named inside the patch."""

from __future__ import annotations

from tierkeep.shell.analysis import parse_count
from tierkeep.shell.programs.options import ParsedArgs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.model import Action
    from tierkeep.shell.programs import ProgramCall

_VALUED = "-p --strip -i --input -o --output -d --directory -r --reject-file -F -B -D -V -Y -z"
_ENVELOPE_ACTIONS: dict[str, Action] = {
    "*** Add File": "write",
    "*** Delete File": "remove",
    "*** Move to": "write",
    "*** Update File": "write",
}


def _patch(call: ProgramCall) -> None:
    options = ParsedArgs(call.args, _VALUED)
    if options.has("--dry-run -C --check --help --version"):
        return
    call.mark_opaque()
    call.chdir(options.value("-d --directory"))
    call.write("write", *(name for name in options.values("-r --reject-file") if name != "-"))
    if target := options.value("-o --output") or "".join(options.operands[:1]):
        if target != "-":
            call.write("write", target)
    else:
        source = options.value("-i --input") or "-"
        apply_diff(call, source, options.value("-p --strip"))


def apply_diff(call: ProgramCall, source: str, strip: str) -> None:
    """Report the files that a unified or context diff changes. `strip` is the value of `-p`."""
    lines = call.read_content(source).split("\n")
    names, count = [], parse_count(strip, -1)
    for line, following in zip(lines, lines[1:], strict=False):  # noqa: RUF007
        if (line[:4], following[:4]) in (("--- ", "+++ "), ("*** ", "--- ")):
            old, new = (each[4:].partition("\t")[0].strip('\r" ') for each in (line, following))
            found = [name.split("/", count)[-1] for name in (new, old) if name != "/dev/null"]
            # `diff core.md copy.md` names two files, and patch picks one that exists.
            names += [name for name in found if call.exists(name)] or found[:1]
        elif line.startswith(("rename from ", "rename to ", "copy to ")):
            names.append(line.split(" ", 2)[2])
    call.write("write", *names)


def _apply_patch(call: ProgramCall) -> None:
    call.mark_opaque()
    for line in ("".join(call.args[:1]) or call.read_content("-")).splitlines():
        header, _, name = line.partition(":")
        if header in _ENVELOPE_ACTIONS:
            call.write(_ENVELOPE_ACTIONS[header], name.strip())


HANDLERS = {"apply_patch": _apply_patch, "applypatch": _apply_patch, "patch": _patch}
