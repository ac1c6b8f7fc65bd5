"""A temporary PostgreSQL server, and repositories that share a mesh on it or on SQLite."""

import json
import os
import pwd
import re
import shutil
import signal
import sqlite3
import subprocess
import tempfile
import time
import uuid
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from urllib.parse import quote

from support import byte_code
from support.project import Project
from support.requirements import require_library, require_program
from tierkeep.features.mesh import sqlite
from tierkeep.features.mesh.settings import VARIABLE
from tierkeep.install import engine_zip
from tierkeep.memory.caller import Caller
from tierkeep.tools import dispatch
from tierkeep.workspace import package_files
from tierkeep.workspace.repo import Repo

PASSWORD = "tangerine-4711"


def connect(url, **options):
    return require_library("psycopg").connect(url, **options)


def _url(folder, database):
    return f"postgresql://mesh:{PASSWORD}@/{database}?host={quote(str(folder))}"


def _relocated(prefix, target):
    """Copy conda's PostgreSQL out of a folder that only root can read, and patch its prefix."""
    shutil.copytree(prefix, target, symlinks=True)
    old, new = bytes(prefix), bytes(target)
    assert len(new) <= len(old), f"let the user nobody read {prefix}"
    for path in (target / "bin/initdb", target / "bin/postgres"):
        path.write_bytes(path.read_bytes().replace(old, new.ljust(len(old), b"/")))
    return target


def _as_another_user(folder):
    """PostgreSQL refuses to run as root. Returns Popen's options and the programs' folder."""
    programs = Path(require_program("initdb")).resolve().parent
    if os.geteuid():
        return {}, programs
    nobody = pwd.getpwnam("nobody")
    os.chown(folder, nobody.pw_uid, nobody.pw_gid)
    if not all(parent.stat().st_mode & 0o001 for parent in programs.parents):
        programs = _relocated(programs.parent, folder / "p") / "bin"
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}, programs


def _wait_until_up(process, folder):
    give_up = time.monotonic() + 300
    while True:
        try:
            return connect(_url(folder, "postgres")).close()
        except require_library("psycopg").OperationalError:
            assert process.poll() is None, (folder / "log").read_text()
            assert time.monotonic() < give_up, (folder / "log").read_text()
            time.sleep(0.05)


@contextmanager
def postgres_server():
    """Run a server, and yield its socket's folder. Pytest's paths are too long for a socket."""
    with tempfile.TemporaryDirectory(prefix="mesh", dir="/tmp") as name:
        folder = Path(name)
        user, programs = _as_another_user(folder)
        (folder / "password").write_text(PASSWORD)
        (folder / "password").chmod(0o644)
        options = {"cwd": folder, "env": {"LC_ALL": "C", "PATH": os.defpath}, **user}
        login = ["-U", "mesh", "-A", "md5", "--pwfile", "password"]
        initdb = [programs / "initdb", "-D", "data", "-E", "UTF8", "--no-sync", *login]
        done = subprocess.run(initdb, capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stderr
        argv = [programs / "postgres", "-D", "data", "-k", folder, "-h", "", "-F"]
        with open(folder / "log", "wb") as log:
            process = subprocess.Popen(argv, stdout=log, stderr=log, **options)
        try:
            _wait_until_up(process, folder)
            yield folder
        finally:
            process.send_signal(signal.SIGINT)
            process.wait()


def new_database(folder):
    name = f"mesh_{uuid.uuid4().hex}"
    with connect(_url(folder, "postgres"), autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return _url(folder, name)


@cache
def _patient_engine(with_the_store):
    engine = package_files.engine_files()
    engine["tierkeep/hooks/entry_point.py"] += b"DEADLINE = 500\n"
    engine["tierkeep/features/mesh/hooks.py"] += b"_WAIT, _LATEST = 100, 400\n" * with_the_store
    return engine_zip.build(engine)


class Workspace(Project):
    """A repository that takes part in a mesh."""

    def be_patient(self, *, with_the_store=True):
        """Raise the time limits, since a session start skips the mesh on a busy machine."""
        engine = _patient_engine(with_the_store)
        self.write(".github/tierkeep/engine.zip", engine)
        byte_code.provide(self.root, engine)
        hooks = self.read(".github/hooks/tierkeep.json")
        self.write(".github/hooks/tierkeep.json", re.sub(r'(?<="timeoutSec": )\d+', "600", hooks))

    def call(self, tool, at=None, **arguments):
        """Call a tool in this process, as if the time were `at`."""
        now = time.time() if at is None else at
        return dispatch.call(Repo(str(self.root)), tool, arguments, Caller("default"), now)

    def send(self, to, text, **more):
        result = self.call("send_message", to=to, text=text, **more)
        assert "error" not in result, result
        return result["id"]

    def ids(self, **arguments):
        return [message["id"] for message in self.call("get_messages", **arguments)["messages"]]

    def start(self, **options):
        """Start a new session, and return the context that it is given."""
        self.session = str(uuid.uuid4())
        return self.fire("sessionStart", **options).get("additionalContext", "")


class Mesh:
    """Makes repositories that share one message store. `url` is None for SQLite."""

    def __init__(self, template, folder, url, monkeypatch):
        self.template, self.folder, self.url = template, folder, url
        monkeypatch.setenv("HOME", str(folder / "home"))
        monkeypatch.delenv("XDG_DATA_HOME", raising=False)
        monkeypatch.delenv("COPILOT_AGENT_SESSION_ID", raising=False)
        monkeypatch.setenv(VARIABLE, url or "")

    def at(self, folder):
        workspace = Workspace(self.folder / folder)
        if self.url:
            workspace.env[VARIABLE] = self.url
        return workspace

    def repository(self, folder, policy):
        """Make a repository with its own history, which the mesh has not registered yet."""
        Project.create(self.folder / folder, {"README.md": folder})
        workspace = self.at(folder)
        shutil.copytree(self.template / ".github", workspace / ".github")
        workspace.be_patient()
        workspace.compile_policy(policy)
        workspace.commit()
        return workspace

    def join(self, name, folder=None, **settings):
        policy = json.dumps({"mesh": {"name": name, "description": f"All of {name}", **settings}})
        return self.repository(folder or name, policy)

    def pair(self, **settings):
        both = self.join("shop", **settings), self.join("billing", **settings)
        assert [one.call("get_agents").get("you") for one in both] == ["shop", "billing"]
        return both

    @contextmanager
    def connection(self):
        opened = connect(self.url) if self.url else sqlite3.connect(sqlite.location())
        with closing(opened):
            yield opened
            opened.commit()
