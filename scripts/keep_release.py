"""Make the repository that stands for this release in tests/releases/, by its real commands."""

from __future__ import annotations

import argparse
import getpass
import hashlib
import io
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tarfile
import tempfile
import time
import zlib
from pathlib import Path
from typing import Any

from tierkeep import __version__

PROJECT = Path(__file__).resolve().parent.parent
MEMORY = "data/agents"
POLICY = """version: 1
memory: {per_clone: [finance]}
protected: [/migrations/]
rules: [lock-files]
constitution: {file: .github/constitution.md}
approvals: {clarifications: true}
autonomy:
  release: {action: ask, command: npm publish}
changes: {}
tasks: true
checkin: {exclude: [finance]}
mesh: {name: shop, description: The shop}
"""
PIPELINE = """version: 1
states:
  build: {command: "true", on_success: verify}
  verify: {command: "true", on_success: done}
  done: {end: success}
"""
CRON = {"jobs": [{"id": "sweep", "schedule": "0 9 * * *", "command": "true"}]}
SERVER = """from tierkeep import ToolMemory
memory = ToolMemory("pager", user="release")
page = memory.aware(once_within=86400, name="page")
"""
# They name this machine's Python, or are its byte code.
OF_THIS_MACHINE = ("python", "libraries", "engines")


class Repository:
    """`facts` gathers commands, each with the texts that every later release must print for it."""

    def __init__(self, top: Path, name: str) -> None:
        self.root, self.facts = top / name, list[dict[str, Any]]()
        self.root.mkdir()
        self.env = {"PATH": os.environ["PATH"], "HOME": str(top / "home"), "TZ": "UTC"}
        self.env["GIT_CONFIG_NOSYSTEM"] = "1"
        for who in ("AUTHOR", "COMMITTER"):
            self.env |= {f"GIT_{who}_NAME": "Test", f"GIT_{who}_EMAIL": "test@example.com"}
        self.run("git", "init", "-q", "-b", "main", "--template=")
        self.run("git", "config", "core.compression", "0")  # so that xz sees the engine twice

    def run(self, *argv: str, stdin: str = "", status: int = 0) -> str:
        done = subprocess.run(
            argv, cwd=self.root, env=self.env, input=stdin, capture_output=True, encoding="utf-8"
        )
        if done.returncode != status:
            sys.exit(f"{' '.join(argv)} failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    def tierkeep(self, *words: str, stdin: str = "", status: int = 0) -> str:
        return self.run(sys.executable, "-m", "tierkeep", *words, stdin=stdin, status=status)

    def tool(self, name: str, agent: str = "default", /, **arguments: object) -> Any:
        return json.loads(self.tierkeep(*call(name, agent, **arguments)))

    def add(self, section: str, text: str, agent: str = "default") -> Any:
        return self.tool("memory_save", agent, add=[{"section": section, "text": text}])

    def hook(self, event: str, **payload: object) -> str:
        return self.tierkeep("hook", event, stdin=json.dumps({"sessionId": "release", **payload}))

    def write(self, name: str, text: str) -> None:
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_bytes(text.encode())

    def set_up(self, policy: str, *flags: str) -> None:
        self.write(".github/tierkeep/policy.yml", policy)
        self.tierkeep("init", *flags)

    def commit(self, message: str) -> None:
        self.run("git", "add", "-A")
        self.run("git", "commit", "-qm", message)

    def fact(self, words: list[str], *texts: str, stdin: object = None) -> None:
        self.facts.append({"run": words, "stdin": stdin, "prints": list(texts)})

    def request(self, about: str) -> str:
        listed = self.tierkeep("approve", "list", "--json")
        rows = json.loads(listed)
        rows = rows["requests"] if isinstance(rows, dict) else rows
        return str(next(row["id"] for row in rows if about in json.dumps(row)))


def call(name: str, agent: str = "default", /, **arguments: object) -> list[str]:
    return ["tool", name, "--agent", agent, json.dumps(arguments)]


def fill_memory(repo: Repository) -> None:
    repo.tierkeep("agent", "new", "finance")
    repo.add("Mission", "Keeps the shop running")
    repo.add("Current State", "Staging runs 1.4.1")
    repo.add("Decisions Made", "Sessions expire after a day")
    repo.add("Project Facts", "Prices are in cents")
    repo.add("Current State", "The ledger closes on the 28th", "finance")
    repo.tool("memory_save", remove=repo.add("Current State", "The old cache was Redis")["added"])
    repo.tool("memory_save", summary="Moved the checkout to the new gateway", tags=["payments"])
    repo.tool("memory_log", verb="deploy", text="1.4.1 to staging")
    repo.write(f"{MEMORY}/USER.md", "# User\n\n- Prefers short answers\n")
    repo.tool("scope_open", scope="billing", brief="Choose how to bill by usage")
    repo.tool("scope_record", scope="billing", role="architect", text="Meter by the hour")
    start = ("Keeps the shop running", "Staging runs 1.4.1", "Prices are in cents")
    more = ("Prefers short answers", "constitution")
    repo.fact(["hook", "sessionStart"], *start, *more, stdin={"sessionId": "later"})
    repo.fact(call("memory_load", tier="long-term"), "Sessions expire after a day")
    repo.fact(call("memory_load", "finance"), "The ledger closes on the 28th")
    repo.fact(["recall", "old cache"], "The old cache was Redis")
    repo.fact(["recall", "checkout gateway"], "Moved the checkout to the new gateway")
    repo.fact(["recall", "deploy staging"], "1.4.1 to staging")
    repo.fact(call("memory_recall", query="meter", scope="billing"), "Meter by the hour")
    for path, said in (("migrations/1.sql", "deny"), (f"{MEMORY}/default/core.md", "deny")):
        create = {"sessionId": "later", "toolName": "create", "toolArgs": {"path": path}}
        repo.fact(["hook", "preToolUse"], f'"permissionDecision": "{said}"', stdin=create)
    repo.fact(["rules"], "release", "lock-files")


def fill_fleet(repo: Repository, other: Repository) -> None:
    repo.tool("add_task", title="Renew the certificate")
    repo.fact(call("list_tasks"), "Renew the certificate")
    repo.tierkeep("agent", "new", "launch", "--kind", "team", "--goal", "Ship version 2")
    phase = {"name": "Write", "status": "active", "add_criteria": ["The notes are done"]}
    repo.tool("team_update", "launch", phases=[phase])
    repo.tool("team_progress", "launch", milestone="The draft was accepted")
    team = ("Ship version 2", "The notes are done", "The draft was accepted")
    repo.fact(call("team_status", team="launch"), *team)
    repo.write(".github/tierkeep/pipelines/ship.yml", PIPELINE)
    repo.tierkeep("pipeline", "start", "ship", "v2", "--brief", "Ship the second version")
    repo.tierkeep("pipeline", "tick")
    repo.fact(["pipeline", "show", "v2", "--json"], '"state": "verify"', "Ship the second version")
    repo.write("cron.json", json.dumps(CRON))
    repo.tierkeep("cron", "tick")
    repo.tierkeep("cron", "run", "sweep")
    repo.fact(["cron", "history", "sweep", "--json"], '"ok"')
    repo.fact(["cron", "list"], "sweep")
    repo.tierkeep("checkin")
    repo.tierkeep("mesh")
    other.set_up("mesh: {name: billing, description: Invoices}\n")
    other.tool("send_message", to="shop", text="Which API version do you call?")
    repo.fact(["mesh", "messages"], "Which API version do you call?")


def fill_server_state(repo: Repository) -> None:
    """These facts are programs, since only the library reads that state."""
    keep = """assert memory.put("cursor", {"page": 7}, expires_in=86400)
assert memory.learn("nicknames", "the till", "billing-api")
page(lambda to: "Paged at the release")("ops")
"""
    read = """print(memory.get("cursor"), memory.learned("nicknames"))
print(page(lambda to: "Paged again")("ops"))
"""
    repo.run(sys.executable, "-c", SERVER + keep)
    repo.fact(["python", SERVER + read], "{'page': 7}", "billing-api", "Paged at the release")


def leave_open(repo: Repository) -> list[dict[str, Any]]:
    """Work that is under way, and the steps with which a later release must finish it."""
    pattern = call("memory_promote", kind="pattern", text="Refunds peak on Mondays")
    for _ in range(2):  # the third time promotes it
        repo.tierkeep(*pattern)
    held = call("memory_save", add=[{"section": "Key Rules", "text": "Never refund twice"}])
    repo.tierkeep(*held, status=1)
    core = repo.request("Never refund twice")
    repo.tool("request_clarification", question="Which day is the launch?", command="touch booked")
    question = repo.request("Which day is the launch?")
    script = {"toolName": "bash", "toolArgs": {"command": "make"}}
    repo.hook("preToolUse", **script)
    with (repo.root / MEMORY / "finance/long-term.md").open("a") as tier:
        tier.write("\n- Written by a script\n")
    repo.hook("postToolUse", **script)
    rollback = repo.request("finance/long-term.md")
    repo.fact(["approve", "list"], core, question, rollback)
    repo.fact(["trail"], "finance/long-term.md")
    for name in ("a", "b"):
        create = {"toolName": "create", "toolArgs": {"path": f"src/{name}.py"}}
        repo.hook("preToolUse", **create)
        repo.write(f"src/{name}.py", "")
        repo.hook("postToolUse", **create)
    repo.write("draft.txt", "Discarded by mistake\n")
    kept = repo.tool("dev_files", action="restore", paths=["draft.txt"])["kept"][0]["id"]
    repo.fact(call("dev_status"), kept)
    repo.tool("review_record", kind="plan", paths=["src"], text="Add both modules")
    repo.add("Pending / Deferred", "Noted by mistake")
    write = re.findall(r'"id": "(\w+)"', repo.tierkeep("history", "-n", "1", "--json"))[0]
    repo.fact(["history", write], "Noted by mistake")
    repo.run("git", "stash", "-qu")
    repo.run("git", "switch", "-q", "--orphan", "away")
    repo.add("Current State", "Saved on another branch")
    repo.run("git", "switch", "-q", "main")
    repo.run("git", "stash", "pop", "-q")
    repo.fact(call("memory_load"), "Saved on another branch")
    return [
        {"run": pattern, "then": call("memory_load", tier="long-term"), "has": "Refunds peak"},
        {"run": ["undo", write], "then": call("memory_load"), "lacks": "Noted by mistake"},
        {"run": ["approve", core], "then": call("memory_load"), "has": "Never refund twice"},
        {"run": ["approve", "answer", question, "Monday"], "then": ["approve"], "lacks": question},
        {
            "run": ["approve", rollback],
            "then": call("memory_load", "finance", tier="long-term"),
            "has": "Written by a script",
        },
        {
            "run": ["pipeline", "run", "v2"],
            "then": ["pipeline", "show", "v2", "--json"],
            "has": '"state": "done"',
        },
        {
            "run": call("dev_commit", message="Add both modules", paths=["src"]),
            "then": call("dev_status"),
            "lacks": "src/a.py",
        },
    ]


def fill_local_memory(repo: Repository) -> None:
    """A repository in the other layout, with a merged note, a queued one and an archive."""
    repo.set_up("version: 1\nmemory: {sessions: true}\n")
    repo.tool(
        "memory_save", add=[{"text": "It cannot import", "avoid": "pytest", "instead": "tox"}]
    )
    repo.hook("userPromptSubmitted", prompt="Paint the zeppelin")
    repo.add("Active Rules", "Keep migrations reversible")
    repo.tierkeep("share")
    repo.write(f"{MEMORY}/default/notes/packages.md", "Use pnpm\n")
    repo.commit("Add Tierkeep")
    repo.add("Project Facts", "Prices are in cents")
    repo.add("Current State", "Staging runs 1.4.1")
    repo.tool("memory_save", remove=repo.add("Current State", "The old cache was Redis")["added"])
    start = ("Keep migrations reversible", "Use pnpm", "Prices are in cents", "Staging runs 1.4.1")
    repo.fact(["hook", "sessionStart"], *start, stdin={"sessionId": "later"})
    repo.fact(["share", "--dry-run"], "Prices are in cents")
    repo.fact(["recall", "old cache"], "The old cache was Redis")
    repo.fact(["history"], "Staging runs 1.4.1")
    repo.fact(["recall", "cannot import"], "Avoid: pytest", "Instead: tox")
    repo.fact(["recall", "zeppelin"], "Paint the zeppelin")
    repo.tierkeep("forget", repo.add("Decisions Made", "Invoices go by fax")["added"][0])
    repo.fact(["recall", "fax"], "Nothing was found")


def refuse_traces(top: Path, paths: list[Path]) -> None:
    """The engine is source, and speaks of home folders and users in general."""
    places = [str(top), str(PROJECT), sys.prefix]
    names = [f"{Path.home()}{os.sep}", socket.gethostname(), f"{getpass.getuser()}@"]
    for path in filter(Path.is_file, paths):
        data = path.read_bytes()
        if "blobs" in path.parts or "objects" in path.parts:
            data = zlib.decompress(data)
        for trace in places + (names if b"tierkeep/__init__.py" not in data else []):
            # A short host name also turns up inside random ids.
            whole = rb"\b%b\b" if trace == socket.gethostname() else b"%b"
            if re.search(whole % re.escape(trace.encode()), data):
                sys.exit(f"{path.relative_to(top)} holds {trace}, so nothing was kept.")


def pack(top: Path, now: int) -> bytes:
    paths = sorted(path for name in ("repo", "local", "home") for path in (top / name).rglob("*"))
    refuse_traces(top, paths)
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:xz", preset=9) as archive:
        for path in paths:
            info = archive.gettarinfo(path, path.relative_to(top).as_posix())
            info.uid, info.gid, info.uname, info.gname, info.mtime = 0, 0, "", "", now
            archive.addfile(info, io.BytesIO(path.read_bytes()) if info.isfile() else None)
    return buffer.getvalue()


def make(top: Path) -> tuple[bytes, dict[str, Any]]:
    (top / "home").mkdir()
    repo = Repository(top, "repo")
    repo.set_up(POLICY, "--tracked")
    repo.commit("Add Tierkeep")
    fill_memory(repo)
    fill_fleet(repo, Repository(top, "other"))
    fill_server_state(repo)
    repo.commit("Work")
    steps = leave_open(repo)
    local = Repository(top, "local")
    fill_local_memory(local)
    for path in (
        r.root / ".git/tierkeep" / name for r in (repo, local) for name in OF_THIS_MACHINE
    ):
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    now = int(time.time()) + 1
    memory = {
        path.relative_to(repo.root).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in sorted((repo.root / MEMORY).rglob("*"))
        if path.is_file()
    }
    about = {"version": __version__, "made_at": now, "local_facts": local.facts}
    return pack(top, now), {**about, "facts": repo.facts, "steps": steps, "memory": memory}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--into", type=Path, default=PROJECT / "tests/releases", metavar="FOLDER")
    parser.add_argument("--replace", action="store_true", help="for a version not yet released")
    options = parser.parse_args()
    target = options.into / f"{__version__}.tar.xz"
    if target.exists() and not options.replace:
        sys.exit(f"{target} exists, and a release's archive never changes. Raise the version.")
    with tempfile.TemporaryDirectory() as top:
        archive, expected = make(Path(top).resolve())
    options.into.mkdir(parents=True, exist_ok=True)
    target.write_bytes(archive)
    (options.into / f"{__version__}.json").write_text(json.dumps(expected, indent=1) + "\n")
    print(f"Wrote {target}, of {len(archive):,} bytes, and its facts.")


if __name__ == "__main__":
    main()
