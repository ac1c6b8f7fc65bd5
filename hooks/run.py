"""Start Tierkeep from the archive beside this file: run.py ARGS is tierkeep ARGS.

This needs Python 3.10 or later, and nothing installed. `tierkeep init` writes it.
"""

import gc
import marshal
import mmap
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType

LAUNCHER = os.path.abspath(__file__)
HERE = os.path.dirname(LAUNCHER)


class Engine:
    """Imports the engine's modules from one file of byte code.

    The file ends in an index of its modules, and then that index's position.
    """

    def __init__(self, bundle: "bytes | mmap.mmap") -> None:
        self.archive = ARCHIVE
        self.bundle = bundle
        index = bundle[int.from_bytes(bundle[-4:], "big") : -4]
        self.code: dict[str, tuple[int, int]] = dict(marshal.loads(index))

    def find_spec(self, name: str, *_: object) -> "ModuleSpec | None":
        is_package = name + ".__init__" in self.code
        if not is_package and name not in self.code:
            return None
        # The class, without the cost of importing importlib.
        make = type(sys.__spec__)
        return make(name, self, is_package=is_package)  # type: ignore

    def create_module(self, spec: "ModuleSpec") -> None:
        return None

    def exec_module(self, module: "ModuleType") -> None:
        name = module.__name__
        start, end = self.code.get(name + ".__init__") or self.code[name]
        exec(marshal.loads(self.bundle[start:end]), module.__dict__)  # noqa: S102


def state_folder() -> str:
    github = os.path.dirname(HERE)
    if os.path.basename(github) != ".github":
        return HERE  # this is the copy under the git directory
    root = os.path.dirname(github)
    git = os.path.join(root, ".git")
    if os.path.isfile(git):
        with open(git, "rb") as file:
            target = os.fsdecode(file.readline()).partition(":")[2]
        git = os.path.join(root, target.strip())
    if os.path.isdir(git):
        return os.path.join(git, "tierkeep")
    return os.path.join(HERE, ".local")


STATE = state_folder()
# While a change to the committed engine waits for a person, the last accepted one is run.
IS_HELD = os.path.exists(os.path.join(STATE, "baseline", "engine-held"))
ARCHIVE = os.path.join(STATE if IS_HELD else HERE, "engine.zip")


def compile_archive(promised: str) -> bytes:
    import hashlib
    import io
    import zipfile

    content = hashlib.sha256()
    bundle, index = bytearray(), {}
    with zipfile.ZipFile(ARCHIVE) as outer:
        is_nested = "sources.zip" in outer.namelist()  # That of version 0.1.0 is not.
        sources = io.BytesIO(outer.read("sources.zip")) if is_nested else ARCHIVE
    with zipfile.ZipFile(sources) as archive:
        for name in sorted(archive.namelist()):
            data = archive.read(name)
            content.update(name.encode() + b"\0" + hashlib.sha256(data).digest())
            if name.endswith(".py") and "/_pack/" not in name:
                compiled = compile(data, name, "exec", dont_inherit=True)
                start = len(bundle)
                bundle += marshal.dumps(compiled)
                index[name[:-3].replace("/", ".")] = (start, len(bundle))
    if content.hexdigest() != promised:
        raise ValueError("its content does not match its hash")
    return bytes(bundle) + marshal.dumps(index) + len(bundle).to_bytes(4, "big")


def load() -> Engine:
    with open(ARCHIVE, "rb") as file:
        file.seek(-64, os.SEEK_END)
        promised = file.read().decode("ascii")  # the archive's comment
    name = bytes.fromhex(promised)[:10].hex() + "." + sys.implementation.cache_tag
    cache = os.path.join(STATE, "engines", name)
    try:
        with open(cache, "rb") as file:
            return Engine(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    except (OSError, EOFError, ValueError, TypeError):
        bundle = compile_archive(promised)
    # First calls may race. Each writes the same bytes, and renames them into place.
    temporary = cache + "." + os.urandom(4).hex()
    try:
        os.makedirs(os.path.dirname(cache), exist_ok=True)
        with open(temporary, "wb") as out:
            out.write(bundle)
            out.flush()
            os.fsync(out.fileno())
        os.replace(temporary, cache)
    except OSError:
        return Engine(bundle)  # a read-only disk only makes the next start slower
    return Engine(bundle)


def was_uninstalled() -> bool:
    """Hooks run at the root. Where that has no pack, the team may have removed it."""
    if os.path.exists(".github/tierkeep/engine.zip"):
        return False
    try:
        from tierkeep.workspace.uninstall_cleanup import clean_up_after_uninstall

        return clean_up_after_uninstall(LAUNCHER)
    except Exception:  # noqa: BLE001
        return False  # in doubt, the guard stays


def main() -> int:
    if sys.hexversion < 0x030A0000:
        sys.exit("Tierkeep needs Python 3.10 or later, not " + sys.version.split()[0])
    if sys.argv[1:2] == ["hook"]:
        gc.disable()  # a hook is over before it would pay
    try:
        sys.meta_path.insert(0, load())
    except Exception as error:  # noqa: BLE001
        advice = "Restore it from git, or delete it and run `tierkeep init`."
        sys.exit(f"{ARCHIVE} cannot be read: {error}. {advice}")
    if sys.argv[1:2] == ["hook"] and was_uninstalled():
        return 0
    from tierkeep.cli.main import main as run

    return run(launcher=LAUNCHER)


if __name__ == "__main__":
    sys.exit(main())
