import gc
import json
import os
import shutil
import tempfile
import time
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support import byte_code, requirements  # noqa: E402
from support.project import GIT_CONFIG, Project  # noqa: E402
from support.team import Team  # noqa: E402
from tierkeep.cli.main import main  # noqa: E402
from tierkeep.hosts.constants import AGENT_VARIABLES  # noqa: E402

os.environ["TIERKEEP_TRACEBACK"] = "1"  # A crash must not pass for a refusal
os.environ["GIT_CONFIG_SYSTEM"] = GIT_CONFIG
for variable in AGENT_VARIABLES:  # An agent may run the tests, which act as a person.
    os.environ.pop(variable, None)

FAILED = pytest.StashKey[bool]()


def pytest_addoption(parser):
    parser.addoption("--fast", action="store_true", help="run the tests that take a minute in all")


def marker_names(item):
    return {marker.name for marker in item.iter_markers()}


def is_fast(item):
    markers = marker_names(item)
    if markers & {"external", *requirements.MARKERS.values()}:
        return False
    return "smoke" in markers or "slow" not in markers


def pytest_collection_modifyitems(config, items):
    if config.getoption("--fast"):
        config.hook.pytest_deselected(items=[item for item in items if not is_fast(item)])
        items[:] = filter(is_fast, items)


def pytest_collection_finish():
    # Every full garbage collection would otherwise go through all the modules and collected tests.
    gc.freeze()


class SkippableModule(pytest.Module):
    """Outside CI, a test file that imports a missing optional library is skipped."""

    def collect(self):
        try:
            return super().collect()
        except self.CollectError as error:
            cause = error.__cause__
            library = cause.name.partition(".")[0] if isinstance(cause, ModuleNotFoundError) else ""
            if library in requirements.OPTIONAL_LIBRARIES and not requirements.in_ci():
                pytest.skip(f"{library} is not installed")
            raise


def pytest_pycollect_makemodule(module_path, parent):
    return SkippableModule.from_parent(parent, path=module_path)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    requirements.current_markers = marker_names(item)
    for program, marker in requirements.MARKERS.items():
        if marker in requirements.current_markers:
            requirements.require_program(program)


@pytest.fixture(scope="session", autouse=True)
def byte_code_folder(tmp_path_factory):
    byte_code.folder = tmp_path_factory.mktemp("byte code")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed:
        item.stash[FAILED] = True
    return report


@pytest.fixture
def tmp_path(request, tmp_path_factory):
    """A folder that is kept only if its test fails, since all of them would take gigabytes.

    Pytest's own option for this reuses the names, which a test's stray process may still write to.
    """
    folder = Path(tempfile.mkdtemp(prefix="test", dir=tmp_path_factory.getbasetemp()))
    yield folder
    if FAILED not in request.node.stash:
        shutil.rmtree(folder, ignore_errors=True)


def with_pack(root, *flags):
    files = {"README.md": "Read me.\n", "src/app.py": "print('app')\n", ".gitignore": ".env\n"}
    project = Project.create(root, files)
    done = project.tierkeep("init", *flags)
    assert done.returncode == 0, done.stderr
    project.commit("Start")
    # The fewer files there are, the quicker each copy is.
    project.git("repack", "-adqn")
    for sample in (project / ".git/hooks").glob("*.sample"):
        sample.unlink()
    return project


@pytest.fixture(scope="session")
def template(tmp_path_factory):
    return with_pack(tmp_path_factory.mktemp("template") / "repo", "--tracked")


@pytest.fixture(scope="session")
def local_template(tmp_path_factory):
    return with_pack(tmp_path_factory.mktemp("local template") / "repo")


@pytest.fixture
def project(template, tmp_path):
    """A repository with the pack and tracked memory. Its path has a space, as users' paths do."""
    return template.copy(tmp_path / "my repo")


@pytest.fixture
def local(local_template, tmp_path):
    """A repository as plain `init` leaves it, with local memory."""
    return local_template.copy(tmp_path / "local repo")


@pytest.fixture(params=["tracked", "local"])
def in_each_layout(request, tmp_path):
    """A repository, once with tracked and once with local memory."""
    source = request.getfixturevalue("local_template" if request.param == "local" else "template")
    return source.copy(tmp_path / "my repo")


@pytest.fixture
def team(local):
    """A bare remote that has that repository, from which tests make clones."""
    return Team(local)


@pytest.fixture
def bare(tmp_path):
    """A repository with no Tierkeep in it."""
    return Project.create(tmp_path / "my repo", {"README.md": "Read me.\n"})


@pytest.fixture
def command(project, monkeypatch, capsys):
    """Runs `tierkeep` in this process. Gives the exit status, and the report or the output."""
    monkeypatch.chdir(project.root)

    def run(*words):
        status = main(list(words))
        out, err = capsys.readouterr()
        return status, json.loads(out) if "--json" in words and out else out + err

    return run


@pytest.fixture
def later(monkeypatch):
    """`later(seconds)` moves the clock on."""

    def move(seconds):
        before = time.time
        monkeypatch.setattr(time, "time", lambda: before() + seconds)

    return move
