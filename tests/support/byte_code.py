"""Share the engine's byte code between repositories. The launcher takes a second to compile it."""

import os
import shutil
import subprocess
import sys
from functools import cache

from tierkeep.install import engine_zip
from tierkeep.workspace import package_files

# Where this test process keeps the byte code. conftest.py sets it.
folder = None


@cache
def current_engine():
    """The archive that `tierkeep init` installs."""
    return engine_zip.build(package_files.engine_files())


def _compiled(engine):
    """Have the launcher compile an archive, the first time that it is asked for."""
    place = folder / engine_zip.build_id(engine)
    if not place.exists():
        place.mkdir()
        (place / "engine.zip").write_bytes(engine)
        (place / "run.py").write_bytes(package_files.pack_files()["hooks/run.py"])
        argv = [sys.executable, "-I", "-S", place / "run.py", "--version"]
        subprocess.run(argv, capture_output=True, check=True)
    return next((place / "engines").iterdir())


def link(source, target):
    """Share a file that is never changed in place."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def provide(root, engine=None):
    """Give a repository the byte code that its launcher would make of an archive."""
    source = _compiled(engine or current_engine())
    target = root / ".git/tierkeep/engines" / source.name
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        link(source, target)
