"""Sessions in any host, so that one test can run in them all."""

import shlex

import pytest

from support import vscode
from support.copilot import SHARED_CACHES
from support.requirements import require_program
from tierkeep.hosts.claude import offline as claude
from tierkeep.hosts.codex import offline as codex
from tierkeep.hosts.copilot import offline as copilot
from tierkeep.hosts.scripted_model import ScriptedModel

DRIVERS = {"copilot": copilot, "vscode": vscode, "claude": claude, "codex": codex}
ALL_HOSTS = ("--host", "vscode", "--host", "claude", "--host", "codex")
SUBAGENT_PROMPT = "Do your part"


def hosts(*names):
    """Run a test in these hosts, or in all."""
    marks = {name: getattr(pytest.mark, "slow" if name == "vscode" else name) for name in DRIVERS}
    return pytest.mark.parametrize(
        "host", [pytest.param(Host(name), marks=marks[name], id=name) for name in names or DRIVERS]
    )


class Host:
    def __init__(self, name):
        self.name, self.driver = name, DRIVERS[name]
        self.shell, self.arguments = self.driver.shell, self.driver.arguments

    def write(self, path, text="new\n"):
        return self.driver.write(str(path), text)

    def read(self, path):
        return {
            "copilot": ("view", {"path": str(path)}),
            "vscode": ("read_file", {"filePath": str(path)}),
            "claude": ("Read", {"file_path": str(path)}),
            "codex": self.shell(f"cat {shlex.quote(str(path))}"),
        }[self.name]

    def use(self, tool, arguments):
        return lambda request: (self.driver.our_tool(tool, request), arguments)

    def subagent(self, agent=None):
        """Steps that start one and wait for it. Without a name, it is the host's built-in one."""
        common = {"description": "Part", "prompt": SUBAGENT_PROMPT}
        spawn = {"message": SUBAGENT_PROMPT, "fork_context": False}
        return {
            "copilot": [
                ("task", {**common, "name": "part", "agent_type": agent or "general-purpose"})
            ],
            "vscode": [("runSubagent", {**common, **({"agentName": agent} if agent else {})})],
            "claude": [("Agent", {**common, "subagent_type": agent or "general-purpose"})],
            "codex": [
                (
                    "multi_agent_v1.spawn_agent",
                    {**spawn, **({"agent_type": agent} if agent else {})},
                ),
                lambda request: ("multi_agent_v1.wait_agent", {"targets": [agent_id(request)]}),
            ],
        }[self.name]

    def run(self, project, steps=(), *flags, prompt="Go", cwd="", sub_steps=(), env=None):
        """Run one session to its end. A sub-agent may run beside its parent, on its own steps."""
        main, sub = list(steps), list(sub_steps)

        def next_step(request):
            is_sub = (
                sub_steps and SUBAGENT_PROMPT in request.text and prompt not in first_lines(request)
            )
            (model.sub_requests if is_sub else model.main_requests).append(request)
            script = sub if is_sub else main
            step = script.pop(0) if script else "Done."
            if step == "COMPACT":
                model.tokens_in_use, step = 990_000, self.shell("true")
            return step(request) if callable(step) else step

        model = ScriptedModel([], next_step)
        model.main_requests, model.sub_requests = [], []
        home = project.root.parent / f"{self.name} home"
        home.mkdir(exist_ok=True)
        program = [] if self.name == "vscode" else [require_program(self.name)]
        settings = {**SHARED_CACHES, "COPILOT_ALLOW_ALL": "true"} if self.name == "copilot" else {}
        argv = [*program, *self.arguments(prompt), *flags]
        env = {**project.env, **settings, **(env or {})}
        done = self.driver.run(argv, str(project / cwd), str(home), model, env)
        assert done.returncode == 0 and model.requests, done.stderr.decode() + done.stdout.decode()
        assert not (main or sub), model.results
        model.output, model.errors = done.stdout.decode(), done.stderr.decode()
        return model


def first_lines(request):
    return [line.strip() for line in request.text.split("\n")]


def agent_id(request):
    return request.text.rpartition('"agent_id":"')[2].partition('"')[0]
