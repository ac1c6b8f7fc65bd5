"""Sessions of the real Copilot CLI against a scripted model."""

import json
import os
from contextlib import contextmanager

from projects import CHECKOUT, program
from tierkeep.host import scripted

# The CLI unpacks itself into a cache, which takes seconds, so all tests share one.
CACHE = CHECKOUT / ".tools" / "cache"


def copilot(project, steps, *flags, cwd="", allow_all=True, env=None, prompt="Go"):
    """Run one session to its end, and return the model, which has all that it received."""
    home = project.root.parent / "copilot home"
    home.mkdir(exist_ok=True)
    settings = {"XDG_CACHE_HOME": str(CACHE), "GITHUB_COPILOT_PROMPT_MODE_EXTENSIONS": "true"}
    if allow_all:
        settings["COPILOT_ALLOW_ALL"] = "true"
    else:
        (home / "config.json").write_text(json.dumps({"trustedFolders": [str(project.root)]}))
    model = scripted.Model(list(steps))
    argv = [program(os.environ.get("COPILOT_BIN", "copilot")), "-p", prompt, *flags]
    env = {**project.env, **settings, **(env or {})}
    done = scripted.run(argv, str(project / cwd), str(home), model, env)
    assert done.returncode == 0 and model.requests, done.stderr.decode()
    assert not model.steps, model.results
    model.output = done.stdout.decode()
    return model


@contextmanager
def unattended(project, steps=(), otherwise="Done."):
    """A model for the sessions that Tierkeep starts itself, and the variables that lead to it.

    Where sessions run side by side, give no steps, and answer each request from `otherwise`.
    """
    program(os.environ.get("COPILOT_BIN", "copilot"))
    home = project.root.parent / "copilot home"
    home.mkdir(exist_ok=True)
    model = scripted.Model(list(steps), otherwise)
    with scripted.serving(model, str(home)) as settings:
        yield model, {**settings, "XDG_CACHE_HOME": str(CACHE)}


def bash(command, **more):
    return "bash", {"command": command, "description": "Run it", **more}


def create(path, text="new\n"):
    return "create", {"path": str(path), "file_text": text}


def task(agent, prompt="Do your part"):
    return "task", {"agent_type": agent, "name": "part", "description": "Part", "prompt": prompt}


def use(tool, arguments):
    """A call of one of our tools: through the extension if it is offered, and else through MCP."""
    return lambda request: (tool if tool in request.tools else f"tierkeep-{tool}", arguments)


def save(arguments):
    return use("memory_save", arguments)
