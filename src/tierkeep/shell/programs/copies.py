"""Programs that copy, move or link files: cp, mv, ln, install, rsync, scp and rename."""

from __future__ import annotations

import os

from tierkeep.shell.analysis import UNKNOWN
from tierkeep.shell.programs.options import ParsedArgs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.model import Action
    from tierkeep.shell.programs import ProgramCall

_VALUED = "-t --target-directory -S --suffix"
_RSYNC_VALUED = """
    -e --rsh --exclude --include -f --filter --exclude-from --include-from --files-from --chmod
    --chown --backup-dir --suffix --link-dest --compare-dest --log-file --port --timeout --bwlimit
"""


def _destinations(
    call: ProgramCall, options: ParsedArgs, follow: bool = True
) -> list[tuple[str, str]]:
    """Pair each source operand with its destination path."""
    sources = options.operands
    target = options.value("-t --target-directory")
    if not target:
        if len(sources) < 2:
            return []
        *sources, target = sources
        path = call.path(target)
        is_folder = call.analysis.is_folder(path) and (follow or not os.path.islink(path))
        into = is_folder or len(sources) > 1 or target.endswith("/")
        if options.has("-T --no-target-directory") or not into:
            return [(source, target) for source in sources]
    if options.has("--parents"):
        return [(source, os.path.join(target, source.lstrip("/"))) for source in sources]
    return [(s, os.path.join(target, os.path.basename(s.rstrip("/")))) for s in sources]


def _is_no_clobber(call: ProgramCall, options: ParsedArgs, target: str) -> bool:
    return options.has("-n --no-clobber") and os.path.isfile(call.path(target))


def _copy_tree(
    call: ProgramCall, source: str, target: str, excluded: list[str] | None = None
) -> None:
    """Report what a recursive copy of a folder's contents into `target` writes."""
    analysis = call.analysis
    origin, destination = call.path(source), call.path(target)
    analysis.effects.opaque = True
    analysis.record_folder(destination)
    analysis.copies[os.path.normpath(destination)] = origin
    names = analysis.files_below(origin)
    if os.path.isdir(destination):
        watched = [os.path.relpath(path, destination) for path in analysis.watched(destination)]
        names += [name for name in watched if call.exists(os.path.join(source, name))]
    else:
        call.write("write", target)
        analysis.make_folder(destination)
    for name in _apply_excludes(call, names, excluded or []):
        _copy_file(call, "write", os.path.join(source, name), os.path.join(target, name))


def _apply_excludes(call: ProgramCall, names: list[str], excluded: list[str]) -> list[str]:
    if not excluded:
        return names
    from tierkeep.shell.patterns import is_excluded

    return [n for n in names if call.analysis.spend(len(excluded)) and not is_excluded(n, excluded)]


def _copy_file(call: ProgramCall, action: Action, source: str, target: str) -> None:
    text = call.content(source)
    call.write(action, target)
    call.analysis.record_content(call.path(target), text)


def _copy(call: ProgramCall) -> None:
    options = ParsedArgs(call.args, _VALUED)
    call.succeeds = True
    for source, target in _destinations(call, options):
        if call.analysis.is_folder(call.path(source)):
            if options.has("-r -R -a --recursive --archive"):
                _copy_tree(call, source, target)
        elif not _is_no_clobber(call, options, target):
            replaces = options.has("--remove-destination -l --link -s --symbolic-link")
            _copy_file(call, "replace" if replaces else "write", source, target)
        if options.has("-l --link -s --symbolic-link"):
            _record_link(call, call.scope.cwd, source, target)


def _move(call: ProgramCall) -> None:
    options = ParsedArgs(call.args, _VALUED)
    call.succeeds = True
    for source, target in _destinations(call, options):
        if not _is_no_clobber(call, options, target) and not _is_within(call, source, target):
            if call.analysis.is_folder(call.path(source)):
                _copy_tree(call, source, target)
            else:
                _copy_file(call, "replace", source, target)
            call.write("remove", source)


def _is_within(call: ProgramCall, source: str, target: str) -> bool:
    """Whether this moves a path onto or into itself, which mv refuses to do."""
    old, new = (os.path.normpath(call.path(name)) for name in (source, target))
    return old != UNKNOWN and new in (old, os.path.join(old, os.path.basename(old)))


def _install(call: ProgramCall) -> None:
    options = ParsedArgs(call.args, _VALUED + " -m --mode -o --owner -g --group")
    if not options.has("-d --directory"):
        call.write("replace", *(target for _, target in _destinations(call, options)))


def _link(call: ProgramCall) -> None:
    options = ParsedArgs(call.args, _VALUED)
    if len(options.operands) == 1 and not options.has("-t --target-directory"):
        options.operands.append(".")
    call.succeeds = True
    follow = not options.has("-n -h --no-dereference")
    for source, target in _destinations(call, options, follow):
        call.write("replace", target)
        beside = options.has("-s --symbolic") and not options.has("-r --relative")
        start = os.path.dirname(call.path(target)) if beside else call.scope.cwd
        _record_link(call, start, source, target)


def _record_link(call: ProgramCall, start: str, source: str, target: str) -> None:
    """Record a new link, so that a later write to it counts as a write to its target."""
    path, link_target = call.path(target), call.analysis.locate(start, source)
    if UNKNOWN in (path, link_target):
        call.analysis.effects.opaque = True
    else:
        call.analysis.links[os.path.normpath(path)] = link_target


def _is_remote(name: str) -> bool:
    return len(name.partition("/")[0].rpartition(":")[0]) > 1


def _rsync(call: ProgramCall) -> None:
    valued = _RSYNC_VALUED if call.name == "rsync" else "-i -P -o -F -J -l -c"
    options = ParsedArgs(call.args, valued)
    if options.has("-n --dry-run --list-only") or len(options.operands) < 2:
        return
    *sources, target = options.operands
    excluded = options.values("--exclude")
    filtered = options.has("--include -f --filter --exclude-from --include-from --files-from")
    call.mark_opaque()
    if options.has("--remove-source-files"):
        call.write("remove", *(source for source in sources if not _is_remote(source)))
    if _is_remote(target):
        return
    into = len(sources) > 1 or target.endswith("/") or call.analysis.is_folder(call.path(target))
    for source in sources:
        name = os.path.basename(source.rpartition(":")[2] if _is_remote(source) else source)
        if not (source.endswith("/") or call.analysis.is_folder(call.path(source))):
            if _apply_excludes(call, [name], excluded):
                call.write("replace", os.path.join(target, name) if into else target)
        elif not filtered:
            folder = os.path.join(target, name)
            _copy_tree(call, source, folder, excluded)
            if any(option.startswith("--del") for option, _ in options.given):
                existing = call.analysis.files_below(call.path(folder))
                names = _apply_excludes(call, existing, excluded)
                call.write("remove", *(os.path.join(folder, each) for each in names))


def _rename(call: ProgramCall) -> None:
    """Perl's rename starts with an expression, and util-linux's with an old and a new string."""
    options = ParsedArgs(call.args)
    if options.has("-n --no-act --nono") or not options.operands:
        return
    first, *names = options.operands
    if first[:1] in ("s", "y") and first[1:2] and first.count(first[1]) >= 3:
        from tierkeep.shell.regexes import search

        old = first.split(first[1])[1]
        old = f"[{old}]" if first[0] == "y" else old
        names = [name for name in names if search(call.analysis, old, name, extended=True)]
    else:
        names = [name for name in names[1:] if first in name]
    call.write("remove", *names)
    call.mark_opaque()


HANDLERS = {
    "cp": _copy,
    "install": _install,
    "link": _link,
    "ln": _link,
    "mv": _move,
    "rename": _rename,
    "rsync": _rsync,
    "scp": _rsync,
}
