"""Programs that pack, unpack and compress files."""

from __future__ import annotations

import os

from tierkeep.shell.analysis import UNKNOWN, parse_count
from tierkeep.shell.programs.options import ParsedArgs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.programs import ProgramCall

_MAX_BYTES = 2_000_000
_MAX_UNPACKED_BYTES = 10_000_000
_MAX_NAMES = 1000
_TAR_VALUED = """
    -f --file -C --directory -T --files-from -X --exclude-from --exclude -I --use-compress-program
    -b -g -H --format -N --strip-components --transform --xform --owner --group --mode --mtime
"""
_COMPRESSOR_VALUED = "-S --suffix -T --threads -o --output"
# For each compressor: the suffix that it adds, and the name of its decompressor.
_COMPRESSORS = {
    "brotli": (".br", ""),
    "bzip2": (".bz2", "bunzip2"),
    "compress": (".Z", "uncompress"),
    "gzip": (".gz", "gunzip"),
    "lz4": (".lz4", ""),
    "lzma": (".lzma", "unlzma"),
    "pigz": (".gz", "unpigz"),
    "xz": (".xz", "unxz"),
    "zstd": (".zst", "unzstd"),
}
_UNPACKERS = {unpacker: name for name, (_, unpacker) in _COMPRESSORS.items() if unpacker}
_KEEP_INPUT = ("brotli", "lz4", "zstd")


def _tar(call: ProgramCall) -> None:
    options = ParsedArgs(_with_dashes(call.args), _TAR_VALUED)
    archive = options.value("-f --file") or "-"
    folder = os.path.join("", *options.values("-C --directory"))
    excluded = options.values("--exclude")
    if options.has("-x --extract --get"):
        if not options.has("-O --to-stdout"):
            members = [] if options.has("--transform --xform") else _members(call, archive)
            count = parse_count(options.value("--strip-components"), 0)
            names = _select_members(call, members, options.operands, excluded)
            _unpack(call, ["/".join(name.split("/")[count:]) for name in names], folder)
    elif options.has("-c --create -r --append -u --update -A --concatenate --delete"):
        _pack(call, archive, folder, options.operands, excluded)
        if options.has("--remove-files"):
            call.write("remove", *(os.path.join(folder, name) for name in options.operands))
    if options.has("-I --use-compress-program --to-command --checkpoint-action"):
        call.mark_opaque()


def _with_dashes(args: list[str]) -> list[str]:
    """Rewrite old-style tar options, such as `cfz a.tgz`, as `-c -f a.tgz -z`."""
    if not args or args[0].startswith("-"):
        return args
    rest = iter(args[1:])
    spelled = []
    for letter in args[0][:20]:
        spelled += ["-" + letter, next(rest, "")] if letter in "fCTXIbgHN" else ["-" + letter]
    return [*spelled, *rest]


def _pack(
    call: ProgramCall, archive: str, folder: str, names: list[str], excluded: list[str]
) -> None:
    """Record an archive's write and its members, in case the same command extracts it later."""
    if archive != "-":
        call.write("write", archive)
    members = []
    for name in names:
        path = call.path(os.path.join(folder, name))
        below = call.analysis.files_below(path) if call.analysis.is_folder(path) else [""]
        members += [os.path.join(name, each).rstrip("/") for each in below]
    members = _select_members(call, members, [], excluded)
    call.analysis.archives[_archive_key(call, archive)] = members


def _archive_key(call: ProgramCall, archive: str) -> str:
    return archive if archive == "-" else os.path.normpath(call.path(archive))


def _members(call: ProgramCall, archive: str) -> list[str]:
    if _archive_key(call, archive) in call.analysis.archives:
        return call.analysis.archives[_archive_key(call, archive)]
    path = call.path(call.stdin_file if archive == "-" else archive)
    if not os.path.isfile(path) or not call.analysis.spend(5000):
        return []
    return _list_files(path)


def _list_files(path: str) -> list[str]:
    """The files in a zip or tar archive on disk. A large or damaged one gives few or none."""
    import tarfile
    import zipfile

    names: list[str] = []
    try:
        if os.path.getsize(path) > _MAX_BYTES:
            return []
        if not tarfile.is_tarfile(path):
            with zipfile.ZipFile(path) as archive:
                return [n for n in archive.namelist()[:_MAX_NAMES] if not n.endswith("/")]
        with tarfile.open(path) as tar:
            for count, member in enumerate(tar):
                if not member.isdir():
                    names.append(member.name)
                if count > _MAX_NAMES or member.offset_data + member.size > _MAX_UNPACKED_BYTES:
                    break
    except Exception:  # each decompressor has errors of its own, and none may reach the hook
        pass
    return names


def _select_members(
    call: ProgramCall, members: list[str], wanted: list[str], excluded: list[str]
) -> list[str]:
    if not wanted and not excluded:
        return members if call.analysis.spend(len(members) // 8) else []
    from tierkeep.shell.patterns import Pattern, is_excluded

    if not call.analysis.spend(len(members) * len(wanted + excluded)):
        return []
    if not members:
        return [name for name in wanted if "*" not in name]
    patterns = [Pattern(name.rstrip("/") + tail) for name in wanted for tail in ("", "/*")]
    return [
        name
        for name in members
        if (not wanted or any(pattern.matches(name) for pattern in patterns))
        and not is_excluded(name, excluded)
    ]


def _unpack(call: ProgramCall, names: list[str], folder: str) -> None:
    call.mark_opaque()
    call.analysis.record_folder(call.path(folder))
    paths = [os.path.join(folder, name.lstrip("/")) for name in names if name]
    call.write("replace", *(path for path in paths if not os.path.isdir(call.path(path))))
    if not names and UNKNOWN not in folder:
        # The members are unknown, so record a write of some file in this folder.
        call.write("write", os.path.join(folder, "*") if folder else "")


def _zip(call: ProgramCall) -> None:
    args = call.args
    split = next((pos for pos, word in enumerate(args) if word in ("-x", "--exclude")), len(args))
    options = ParsedArgs(args[:split], "-b -n -t -P -O --out")
    if not options.operands or "-sf" in args:
        return
    archive, *names = options.operands
    if archive != "-" and "." not in os.path.basename(archive):
        archive += ".zip"
    _pack(call, options.value("-O --out") or archive, "", names, args[split + 1 :])
    if options.has("-m --move"):
        call.write("remove", *names)


def _unzip(call: ProgramCall) -> None:
    options = ParsedArgs(call.args, "-d -P -x")
    if not options.operands or options.has("-l -t -p -c -v -z -Z -h"):
        return
    archive, *wanted = options.operands
    names = _select_members(call, _members(call, archive), wanted, options.values("-x"))
    if options.has("-j"):
        names = [os.path.basename(name) for name in names]
    if options.has("-n"):
        names = [n for n in names if not call.exists(os.path.join(options.value("-d"), n))]
    _unpack(call, names, options.value("-d"))


def _seven_zip(call: ProgramCall) -> None:
    operands = [word for word in call.args if not word.startswith("-")]
    verb, archive, *names = operands if len(operands) > 1 else ["", ""]
    if verb in ("a", "d", "u", "rn"):
        _pack(call, archive, "", names, [])
        if "-sdel" in call.args:
            call.write("remove", *names)
    elif verb in ("e", "x") and "-so" not in call.args:
        names = _select_members(call, _members(call, archive), names, [])
        folder = "".join([word[2:] for word in call.args if word.startswith("-o")][-1:])
        _unpack(call, [os.path.basename(name) if verb == "e" else name for name in names], folder)


def _compress(call: ProgramCall) -> None:
    program = _UNPACKERS.get(call.name, call.name)
    options = ParsedArgs(call.args, _COMPRESSOR_VALUED)
    if options.has("-c --stdout --to-stdout -l --list -t --test -h --help"):
        return
    ending = options.value("-S --suffix") or _COMPRESSORS[program][0]
    unpacks = program != call.name or options.has("-d --decompress --uncompress")
    keeps = options.has("-k --keep") or (program in _KEEP_INPUT and not options.has("--rm"))
    for name in options.operands:
        path = call.path(name)
        if os.path.isdir(path):
            if options.has("-r --recursive"):
                call.mark_opaque()
                if not (keeps or unpacks):
                    call.write("remove", *call.analysis.watched(path))
        elif name != "-":
            result = name.removesuffix(ending) if unpacks else name + ending
            call.write("replace", options.value("-o --output") or result)
            if not keeps:
                call.write("remove", name)


HANDLERS = {
    **dict.fromkeys((*_COMPRESSORS, *_UNPACKERS), _compress),
    **dict.fromkeys(("7z", "7za", "7zz"), _seven_zip),
    "bsdtar": _tar,
    "tar": _tar,
    "unzip": _unzip,
    "zip": _zip,
}
