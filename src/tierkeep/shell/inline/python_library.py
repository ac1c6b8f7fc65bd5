"""The Python library calls that build paths, change files or start programs."""

from __future__ import annotations

import os

from tierkeep.shell.analysis import UNKNOWN, UNKNOWN_LINES
from tierkeep.shell.inline.operations import expand_glob, operations, perform

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from tierkeep.shell.programs import ProgramCall


class PathValue(str):
    """A `pathlib` path."""

    __slots__ = ()


class DottedName(str):
    """A module, or something in one, by its full dotted name."""

    __slots__ = ()


class GitPythonRepo:
    """A GitPython `Repo`. `member` is the last attribute accessed on it, such as `git`."""

    __slots__ = ("folder", "member")

    def __init__(self, folder: str, member: str = "") -> None:
        self.folder = folder
        self.member = member


class GlobResult(list[object]):
    """The result of a glob."""

    __slots__ = ()


_FUNCTIONS = operations(
    write="""
        logging.FileHandler os.chmod os.chown os.truncate os.utime shutil.chown dotenv.set_key
        dotenv.unset_key numpy.save numpy.savetxt
    """,
    open="""
        open io.open io.FileIO os.open codecs.open bz2.open gzip.open lzma.open tarfile.open
        zipfile.ZipFile aiofiles.open
    """,
    remove="os.remove os.unlink",
    erase="shutil.rmtree send2trash.send2trash",
    copy="shutil.copy shutil.copy2 shutil.copyfile",
    copytree="shutil.copytree",
    move="shutil.move",
    rename="os.rename os.renames os.replace",
    link="os.link",
    symlink="os.symlink",
    mkdir="os.makedirs os.mkdir",
    chdir="os.chdir contextlib.chdir",
    shell="""
        asyncio.create_subprocess_shell os.popen os.system subprocess.getoutput
        subprocess.getstatusoutput
    """,
    spawn="""
        subprocess.Popen subprocess.call subprocess.check_call subprocess.check_output
        subprocess.run pty.spawn
    """,
    execv="os.execv os.execve os.execvp os.execvpe",
    execl="os.execl os.execlp",
    spawnv="os.spawnv os.spawnvp",
    spawnl="os.spawnl os.spawnlp",
    download="urllib.request.urlretrieve",
    inplace="fileinput.FileInput fileinput.input",
)
_PATH_METHODS = operations(
    write="chmod touch write_bytes write_text",
    open="open",
    remove="unlink",
    rename="move rename replace",
    copy="copy",
    mkdir="mkdir",
)
_REPOSITORY_CHANGES = {
    **{name: name for name in ("add", "checkout", "commit", "pull", "push", "reset")},
    **dict.fromkeys(("create_head", "delete_head"), "branch"),
    **dict.fromkeys(("create_tag", "delete_tag"), "tag"),
}
_SAVING_METHODS = ("savefig", "to_csv", "to_excel", "to_json", "to_markdown", "to_parquet")
# The keyword names under which a call's first and second arguments may be passed.
_FIRST = ("file", "path", "filename", "name", "src", "args", "files", "cmd", "command")
_SECOND = ("mode", "flags", "dst", "target")
_PATH_CLASSES = ("pathlib.Path", "pathlib.PosixPath", "pathlib.PurePath", "pathlib.WindowsPath")
_PATH_PARTS: dict[str, Callable[[str], str]] = {
    "parent": lambda path: PathValue(os.path.dirname(path) or "."),
    "name": os.path.basename,
    "stem": lambda path: os.path.splitext(os.path.basename(path))[0],
    "suffix": lambda path: os.path.splitext(path)[1],
}
_MAX_REPLACED = 10_000
_UNCHANGED = ("list", "os.fspath", "os.path.normpath", "reversed", "set", "sorted", "tuple")


def text(value: object) -> str:
    return str(value) if isinstance(value, str) and not isinstance(value, DottedName) else UNKNOWN


def texts(value: object) -> list[str]:
    return [text(item) for item in value] if isinstance(value, list) else [text(value)]


def is_known(name: str) -> bool:
    return name in _FUNCTIONS or name in _PATH_CLASSES


def attribute(value: object, name: str) -> object:
    if isinstance(value, DottedName):
        full = f"{value}.{name}"[:100]
        return "/" if full in ("os.sep", "os.path.sep") else DottedName(full)
    if isinstance(value, GitPythonRepo):
        return GitPythonRepo(value.folder, name)
    if isinstance(value, PathValue) and name in _PATH_PARTS and UNKNOWN not in value:
        return _PATH_PARTS[name](value)
    return UNKNOWN


def call_function(
    call: ProgramCall, name: str, args: list[object], named: dict[str, object]
) -> object:
    given = args or [named[key] for key in _FIRST if key in named][:1] or [UNKNOWN]
    first = given[0]
    second = next(iter(args[1:2] + [named[key] for key in _SECOND if key in named]), UNKNOWN)
    if name.startswith("pathlib.Path.") and isinstance(first, PathValue):
        return call_method(call, first, name.rpartition(".")[2], args[1:], named)
    operation = _FUNCTIONS.get(name)
    if operation is None:
        return _compute(call, name, first, texts(args))
    if operation in ("shell", "spawn"):
        _start(call, first, operation == "shell" or named.get("shell") is True, named)
    elif operation in ("execv", "execl"):
        call.run([text(first), *texts(second if operation == "execv" else args[1:])[1:]])
    elif operation in ("spawnv", "spawnl"):
        call_function(call, "os.exec" + operation[-1], args[1:], {})
    elif operation == "download":
        call.write("write", text(named.get("filename", second)))
    elif operation == "inplace":
        if named.get("inplace", second) in (True, "1"):
            call.write("replace", *texts(first))
    else:
        mode_or_target = _mode(second) if operation == "open" else text(second)
        perform(call, operation, text(first), mode_or_target)
    return UNKNOWN


def _mode(value: object) -> str:
    return value.upper() if isinstance(value, DottedName) else text(value)


def _start(call: ProgramCall, command: object, shell: bool, named: dict[str, object]) -> None:
    folder = "" if named.get("cwd") is None else text(named["cwd"])
    stdin = text(named.get("input", UNKNOWN_LINES))
    if shell:
        call.run_shell("".join(texts(command)[:1]), stdin=stdin, folder=folder)
    else:
        call.run(texts(command), stdin, folder)


def _compute(call: ProgramCall, name: str, first: object, words: list[str]) -> object:
    if name in _PATH_CLASSES:
        return PathValue(os.path.join(*words or ["."]))
    if name in ("git.Repo", "git.Git"):
        return GitPythonRepo("".join(words[:1]) or ".", "git" if name == "git.Git" else "")
    if name == "os.path.join":
        return os.path.join("", *words)
    if name == "os.getcwd":
        return call.scope.cwd
    if name == "pathlib.Path.cwd":
        return PathValue(call.scope.cwd)
    if name == "pathlib.Path.home":
        return PathValue(call.variable("HOME") or UNKNOWN)
    if name in ("os.path.abspath", "os.path.realpath"):
        return call.path(text(first))
    if name == "os.path.expanduser":
        return _expand_home(call, text(first))
    if name == "os.path.dirname" and UNKNOWN not in text(first):
        return os.path.dirname(text(first))
    if name in ("os.environ.get", "os.getenv"):
        return call.variable(text(first)) or "".join(words[1:2]) or UNKNOWN
    if name in ("glob.glob", "glob.iglob"):
        return GlobResult(expand_glob(call, text(first)))
    if name == "os.listdir":
        found = expand_glob(call, os.path.join("".join(words), "*"), hidden=True)
        return GlobResult(map(os.path.basename, found))
    if name in ("tempfile.mkdtemp", "tempfile.TemporaryDirectory", "tempfile.gettempdir"):
        return os.path.join(call.variable("TMPDIR") or "/tmp", "tmp.XXXXXXXXXX")
    if name in ("os.path.exists", "os.path.isfile"):
        return _known_to_exist(call, text(first))
    if name == "shlex.split":
        return [word.strip("'\"") for word in text(first).split()]
    if name in ("str", "shutil.which", "shlex.quote"):
        return text(first)
    return first if name in _UNCHANGED else UNKNOWN


def _known_to_exist(call: ProgramCall, name: str) -> object:
    """True if the file exists and the command has written nothing yet, and otherwise UNKNOWN."""
    exists = not call.analysis.effects.writes and os.path.isfile(call.path(name))
    return True if exists else UNKNOWN


def _expand_home(call: ProgramCall, path: str) -> str:
    return (call.variable("HOME") or UNKNOWN) + path[1:] if path.startswith("~") else path


def call_method(
    call: ProgramCall, owner: object, name: str, args: list[object], named: dict[str, object]
) -> object:
    words = texts(args)
    first = "".join(words[:1])
    if name in _SAVING_METHODS:
        call.write("write", first)
    elif isinstance(owner, GitPythonRepo):
        flags = [("--" if len(key) > 1 else "-") + key.replace("_", "-") for key in named]
        if owner.member == "git":
            call.run(["git", name.replace("_", "-"), *flags, *words], folder=owner.folder)
        elif name in _REPOSITORY_CHANGES and (owner.member or name != "commit"):
            call.run(["git", _REPOSITORY_CHANGES[name], UNKNOWN], folder=owner.folder)
        return GitPythonRepo(owner.folder, name) if name == "remote" else UNKNOWN
    elif isinstance(owner, PathValue):
        return _path_method(call, owner, name, words or texts([named.get("mode", "")]))
    elif isinstance(owner, list) and name in ("append", "extend"):
        owner += args[0] if name == "extend" and args and isinstance(args[0], list) else args
    elif isinstance(owner, dict) and name in ("items", "keys", "values"):
        return [list(item) if name == "items" else item for item in getattr(owner, name)()]
    elif isinstance(owner, str) and owner != UNKNOWN:
        return _string_method(call, owner, name, args, named)
    return UNKNOWN


def _path_method(call: ProgramCall, path: PathValue, name: str, words: list[str]) -> object:
    first = words[0]
    if name in _PATH_METHODS:
        perform(call, _PATH_METHODS[name], path, first)
    elif name in ("symlink_to", "hardlink_to"):
        perform(call, "symlink" if name == "symlink_to" else "link", first, path)
    elif name in ("glob", "rglob", "iterdir"):
        pattern = os.path.join(path, ("**/" if name == "rglob" else "") + (first or "*"))
        return GlobResult(map(PathValue, expand_glob(call, pattern, hidden=True)))
    elif name in ("exists", "is_file"):
        return _known_to_exist(call, path)
    elif name == "joinpath":
        return PathValue(os.path.join(path, *words))
    elif name == "as_posix":
        return str(path)
    elif name in ("absolute", "expanduser", "resolve"):
        return PathValue(call.path(_expand_home(call, path)))
    elif name == "with_name":
        return PathValue(os.path.join(os.path.dirname(path), first))
    elif name == "with_suffix":
        return PathValue(os.path.splitext(path)[0] + first)
    return UNKNOWN


def _string_method(
    call: ProgramCall, owner: str, name: str, args: list[object], named: dict[str, object]
) -> object:
    words = texts(args[0] if name == "join" and args else args)
    longest = max(map(len, [*words, *texts(list(named.values()))]), default=0)
    growth = len(owner) * len(words) if name == "join" else longest * owner.count("{")
    if not call.analysis.spend((len(owner) + growth) // 64):
        return UNKNOWN
    if name == "join":
        return owner.join(words)
    if name == "replace" and len(words) == 2 and UNKNOWN not in owner + words[0]:
        short = len(owner) * len(words[1]) < _MAX_REPLACED
        return owner.replace(words[0], words[1]) if short else UNKNOWN
    if name == "split":
        return [*owner.split("".join(words[:1]) or None)]
    if name in ("encode", "decode", "strip") and (name != "strip" or not args):
        return owner.strip() if name == "strip" else owner
    if name != "format":
        return UNKNOWN
    head, *fields = owner.split("{")
    values = {**dict(zip(map(str, range(len(args))), args, strict=True)), **named}
    pieces = [head]
    for number, field in enumerate(fields):
        key, _, rest = field.partition("}")
        pieces += [text(values.get(key or str(number))), rest]
    return "".join(pieces)
