"""Programs that remove files, overwrite them or change their attributes."""

from __future__ import annotations

import os

from tierkeep.shell.analysis import UNKNOWN_LINES
from tierkeep.shell.programs.options import ParsedArgs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.programs import ProgramCall

# Every operand of these is written. The value lists their options that take a value.
_OPERAND_WRITERS = {
    "shred": "-n --iterations -s --size --random-source",
    "sponge": "",
    "tee": "",
    "touch": "-d --date -r --reference -t",
    "truncate": "-s --size -r --reference",
}
_CLASS_BITS = {"u": 0o4700, "g": 0o2070, "o": 0o1007}
_PERMISSION_BITS = {"r": 0o444, "w": 0o222, "x": 0o111}


def _remove(call: ProgramCall) -> None:
    options = ParsedArgs(call.args)
    recursive = call.name not in ("rm", "unlink") or options.has("-r -R")
    recursive = recursive or any(name.startswith("--r") for name, _ in options.given)
    call.succeeds = True
    for name in options.operands:
        path = call.path(name)
        if recursive and name.endswith("/") and os.path.islink(path.rstrip("/")):
            call.write("remove", os.path.realpath(path))  # the slash makes it follow the link
        elif recursive or os.path.islink(path) or not os.path.isdir(path):
            call.write("remove", name)


def _write_operands(call: ProgramCall) -> None:
    options = ParsedArgs(call.args, _OPERAND_WRITERS[call.name])
    call.succeeds = True
    call.write("write", *(n for n in options.operands if not os.path.isdir(call.path(n))))
    if call.name == "tee":
        call.output = call.content("-")
    text = call.output if call.name == "tee" and not options.given else UNKNOWN_LINES
    for path in map(call.path, options.operands):
        call.analysis.record_content(path, text)


def _change_attributes(call: ProgramCall) -> None:
    # A mode such as `-w` looks like an option, so getopt cannot be used.
    flags = ParsedArgs([word for word in call.args if _is_flag(word)])
    operands = [word for word in call.args if not _is_flag(word)]
    # The first operand is the mode, the owner, or else the file that `--reference` reads.
    is_attached = any(word.startswith("--reference=") for word in call.args)
    setting = "" if is_attached or not operands else operands.pop(0)
    setting = "" if flags.has("--reference") else setting
    recursive = flags.has("-R --recursive")
    locks_out = call.name == "chattr" or (call.name == "chmod" and _locks_out(setting))
    call.succeeds = True
    for name in operands:
        path = call.path(name)
        if call.name == "chmod" and not recursive and _has_mode(path, setting):
            continue
        kept = call.analysis.contents.get(os.path.normpath(path))
        call.write("write", name)
        if kept is not None:
            call.analysis.record_content(path, kept)
        # `chmod -R u+w .` is routine, and harms nothing below.
        if recursive and locks_out:
            call.write("write", *call.analysis.watched(path))
    if recursive:
        call.mark_opaque()


def _locks_out(mode: str) -> bool:
    """Whether a chmod mode removes the owner's read or write permission."""
    if mode.isdecimal():
        return mode.zfill(3)[-3] not in "67"
    for clause in mode.split(","):
        change = clause.lstrip("ugoa")
        for_owner = change == clause or "u" in clause[: -len(change)] or clause[0] == "a"
        removes = change[:1] == "-" and ("r" in change or "w" in change)
        if for_owner and (removes or (change[:1] == "=" and "rw" not in change)):
            return True
    return False


def _has_mode(path: str, mode: str) -> bool:
    """Whether `chmod mode` would leave the file's permissions unchanged."""
    try:
        bits = os.stat(path).st_mode & 0o7777
        if mode.isdecimal():
            return bits == int(mode, 8)
    except (OSError, ValueError):
        return False
    return all(_clause_is_noop(bits, clause) for clause in mode.split(","))


def _clause_is_noop(bits: int, clause: str) -> bool:
    change = clause.lstrip("ugoa")
    who = clause[: len(clause) - len(change)]
    # Without u, g, o or a, the effect of `=` depends on the umask.
    if not change or not set(change[1:]) <= set("rwx") or (change[0] == "=" and not who):
        return False
    everyone = not who or "a" in who
    scope = sum(mask for letter, mask in _CLASS_BITS.items() if everyone or letter in who)
    named = scope & sum(mask for letter, mask in _PERMISSION_BITS.items() if letter in change)
    results = {"+": bits | named, "-": bits & ~named, "=": bits & ~scope | named}
    return results.get(change[0]) == bits


def _is_flag(word: str) -> bool:
    return word.startswith("--") or (word[:1] == "-" and not word.strip("-RfvchHLP"))


def _dd(call: ProgramCall) -> None:
    call.write("write", *(word[3:] for word in call.args if word.startswith("of=")))


def _mkdir(call: ProgramCall) -> None:
    call.succeeds = True
    call.output = ""
    for name in ParsedArgs(call.args, "-m --mode").operands:
        call.analysis.make_folder(call.path(name))


def _rmdir(call: ProgramCall) -> None:
    """rmdir removes only empty folders, so there is no write to record."""


HANDLERS = {
    **dict.fromkeys(("del-cli", "rimraf", "rm", "srm", "trash", "trash-put", "unlink"), _remove),
    **dict.fromkeys(_OPERAND_WRITERS, _write_operands),
    **dict.fromkeys(("chattr", "chgrp", "chmod", "chown"), _change_attributes),
    "dd": _dd,
    "mkdir": _mkdir,
    "rmdir": _rmdir,
}
