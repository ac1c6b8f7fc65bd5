"""A scratch repository, with methods that act on it as a person, an agent or Copilot would."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
import uuid
from pathlib import Path

from support import byte_code, in_process
from support.requirements import require_program
from tierkeep.workspace.text import pretty_json

CHECKOUT = Path(__file__).resolve().parents[2]
GIT_CONFIG = str(Path(__file__).with_name("gitconfig"))
MEMORY = "data/agents/default"
IDENTITY = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "Test"), ("EMAIL", "test@example.com"))
}


def _copy_or_link(source, target):
    if re.search(r"/\.git/(objects/(?!info)|tierkeep/engines/)", source):
        byte_code.link(source, target)
    else:
        shutil.copy2(source, target)


class Project:
    """A scratch repository, and the environment (with its own HOME) that commands run in."""

    def __init__(self, root, home=None):
        self.root = Path(root)
        self.session = str(uuid.uuid4())
        home = Path(home or self.root.parent / "home")
        home.mkdir(exist_ok=True)
        self.env = {
            "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]),
            "HOME": str(home),
            "GIT_CONFIG_SYSTEM": GIT_CONFIG,
            "TIERKEEP_TRACEBACK": "1",
            **IDENTITY,
        }

    @classmethod
    def create(cls, root, files=None):
        """Make a git repository that has these files, no commit and no Tierkeep."""
        root.mkdir(parents=True)
        project = cls(root)
        project.git("init", "-q", "-b", "main")
        for name, content in (files or {}).items():
            project.write(name, content)
        return project

    def copy(self, root):
        """Copy the repository with its local state, which is far quicker than building another."""
        shutil.copytree(self.root, root, symlinks=True, copy_function=_copy_or_link)
        return Project(root)

    def clone(self, name, *options):
        """Clone the repository into a folder beside it."""
        self.git("clone", "-q", *options, ".", self.root.parent / name)
        byte_code.provide(self.root.parent / name)
        return Project(self.root.parent / name)

    def __truediv__(self, name):
        return self.root / name

    def read(self, name):
        return (self / name).read_text(encoding="utf-8")

    def write(self, name, content):
        (self / name).parent.mkdir(parents=True, exist_ok=True)
        (self / name).write_bytes(content if isinstance(content, bytes) else content.encode())

    def files(self):
        """The content of each file in the work tree, by its relative path."""
        found = {}
        for folder, folders, names in os.walk(self.root):
            folders[:] = [name for name in folders if name != ".git"]
            for path in [Path(folder, name) for name in names]:
                if (
                    path.name not in (".git", "last-session.md") and path.is_file()
                ):  # It is derived.
                    found[path.relative_to(self.root).as_posix()] = path.read_bytes()
        return found

    def run(self, *argv, stdin="", cwd="", env=None):
        """Run a program in the repository, and return the finished process."""
        return subprocess.run(
            [str(word) for word in argv],
            cwd=self / cwd,
            env={**self.env, **(env or {})},
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            timeout=600,
        )

    def git(self, *arguments):
        done = self.run("git", *arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout.rstrip("\n")

    def commit(self, message="Work"):
        self.git("add", "-A")
        self.git("commit", "-qm", message)

    def tierkeep(self, *arguments, stdin="", cwd="", env=None):
        """Run the `tierkeep` command of this checkout, in this process if that can be done."""
        arguments, env = [str(word) for word in arguments], {**self.env, **(env or {})}
        if arguments[:1] == ["init"] and (self / ".git").is_dir():
            byte_code.provide(self.root)
        if in_process.can_run(arguments, env):
            return in_process.run(arguments, stdin=stdin, cwd=self / cwd, env=env)
        return self.tierkeep_process(*arguments, stdin=stdin, cwd=cwd, env=env)

    def tierkeep_process(self, *arguments, **options):
        """Run the `tierkeep` command of this checkout, in a process of its own."""
        return self.run(sys.executable, "-m", "tierkeep", *arguments, **options)

    def launcher(self, *arguments, **options):
        """Run the committed launcher, in a Python that can import no library."""
        launcher = self / ".github/tierkeep/run.py"
        return self.run(sys.executable, "-I", "-S", launcher, *arguments, **options)

    def tool(self, name, arguments=None, agent=None):
        """Call a tool through `tierkeep tool`, and return its result."""
        caller = ("--agent", agent) if agent else ()
        done = self.tierkeep("tool", name, *caller, stdin=json.dumps(arguments or {}))
        assert done.stdout, done.stderr
        result = json.loads(done.stdout)
        assert done.returncode == ("error" in result)
        return result

    def remember(self, text, section="Current State", agent=None, **more):
        """Save one memory entry, and return its id."""
        result = self.tool(
            "memory_save", {"add": [{"section": section, "text": text, **more}]}, agent
        )
        assert "error" not in result, result
        return result.get("project_facts", result)["added"][0]

    @property
    def store(self):
        """The memory root, or the folder in which local memory is stored."""
        local = self / ".git/tierkeep/local/memory"
        return local if local.exists() else self / "data/agents"

    def start(self):
        """Start a new session through the hook, and return what the model is given."""
        self.session = str(uuid.uuid4())
        return self.fire("sessionStart")["additionalContext"]

    def known(self):
        """All that the default agent gets from loading its memory."""
        tiers = ({}, {"tier": "long-term"})
        return "\n".join(self.tool("memory_load", tier)["text"] for tier in tiers)

    def recall(self, query, **filters):
        return self.tool("memory_recall", {"query": query, **filters})["results"]

    def status(self):
        return self.git("status", "--porcelain", "-uall")

    def worktree(self, name, *options):
        """Add a linked worktree beside the repository, on a new branch unless told otherwise."""
        self.git("worktree", "add", "-q", self.root.parent / name, *(options or ("-b", name)))
        return Project(self.root.parent / name)

    def add_agent(self, name, front_matter=None):
        if front_matter:
            self.write(f".github/agents/{name}.agent.md", f"---\n{front_matter}\n---\nWork.\n")
        done = self.tierkeep("agent", "new", name)
        assert done.returncode == 0, done.stderr

    def set_policy(self, text):
        self.write(".github/tierkeep/policy.yml", text)

    def list_every_tool(self):
        """Offer the tools and skills that a repository upgraded from 0.1.0 has."""
        self.compile_policy("version: 1\n")
        shutil.copytree(CHECKOUT / "skills", self / ".github/skills", dirs_exist_ok=True)
        self.commit("List every tool")

    def compile_policy(self, text=None):
        """Write policy.json, after policy.yml if its text is given.

        Otherwise the next hook or tool starts a process to compile it, which takes far longer.
        """
        if text is not None:
            self.set_policy(text)
        done = self.tierkeep("_compile")
        assert done.returncode == 0, done.stderr
        self.write(".github/tierkeep/policy.json", pretty_json.dump(json.loads(done.stdout)))

    def fire(self, event, payload=None, *, shell="bash", env=None, hooks=None, raw=None):
        """Run the installed hook entries for an event as Copilot does, and return their answer."""
        base = {"sessionId": self.session, "timestamp": int(time.time() * 1000)}
        payload = {**base, "cwd": str(self.root), **(payload or {})}
        hooks = hooks or json.loads(self.read(".github/hooks/tierkeep.json"))
        start = (
            [require_program("pwsh"), "-NoProfile", "-Command"] if shell == "powershell" else None
        )
        answer = {}
        for entry in hooks["hooks"][event]:
            if "toolName" in payload and not re.fullmatch(entry["matcher"], payload["toolName"]):
                continue
            done = self.run(
                *(start or [require_program("bash"), "-c"]),
                entry[shell],
                stdin=json.dumps(payload, ensure_ascii=False) if raw is None else raw,
                env={"COPILOT_PROJECT_DIR": str(self.root), **(env or {})},
            )
            assert done.returncode == 0, done.stderr
            answer.update(json.loads(done.stdout or "{}"))
        return answer

    def before(self, tool, arguments, payload=None, **options):
        """Return the answer of the hook that runs before a tool call."""
        call = {"toolName": tool, "toolArgs": arguments, **(payload or {})}
        return self.fire("preToolUse", call, **options)

    def after(self, tool, arguments, payload=None):
        """Return the answer of the hook that runs after a successful tool call."""
        result = {"toolResult": {"resultType": "success", "textResultForLlm": ""}}
        call = {"toolName": tool, "toolArgs": arguments, **result, **(payload or {})}
        return self.fire("postToolUse", call)

    def prompt(self, text, payload=None):
        """Submit a prompt, and return what the model is told with it."""
        answer = self.fire("userPromptSubmitted", {"prompt": text, **(payload or {})})
        return answer.get("additionalContext", "")

    def stop(self, **payload):
        """End a turn, and return what the agent is asked to do in one more."""
        return self.fire("agentStop", {"stop_hook_active": False, **payload}).get("reason", "")

    def agent_reads(self, name, payload=None, **options):
        """Return what the model is told when it views a file."""
        answer = self.before("view", {"path": str(self / name)}, payload, **options)
        return answer.get("additionalContext", "")

    def agent_writes(self, name, content="changed\n", payload=None):
        """Write a file as an agent's tool does, between hooks. Returns what the model is told."""
        arguments = {"path": str(self / name), "file_text": content}
        assert "permissionDecision" not in self.before("create", arguments, payload)
        self.write(name, content)
        return self.after("create", arguments, payload).get("additionalContext", "")

    def agent_runs(self, command, payload=None, **more):
        """Run a command as an agent's shell does, between hooks. Returns what the model is told."""
        arguments = {"command": command, **more}
        answer = self.before("bash", arguments, payload)
        assert answer.get("permissionDecision", "allow") == "allow", answer
        arguments = answer.get("modifiedArgs", arguments)
        self.last = self.run("bash", "-c", arguments["command"])
        output = f"{self.last.stdout}{self.last.stderr}"
        if "mode" not in more:
            output += f"\n<shellId: 0 completed with exit code {self.last.returncode}>"
        result = {"toolResult": {"resultType": "success", "textResultForLlm": output}}
        return self.after("bash", arguments, {**result, **(payload or {})}).get(
            "additionalContext", ""
        )


def request_in(text):
    """The id of the approval request that a denial names."""
    return re.search(r"tierkeep approve (\w+)", text)[1]
