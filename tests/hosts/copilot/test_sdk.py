"""Apps on the Copilot SDK, against the real CLI."""

import asyncio
import json
import sys

import pytest

if sys.version_info < (3, 11):
    pytest.skip("the SDK needs Python 3.11", allow_module_level=True)

from copilot import CopilotClient
from copilot.session import PermissionHandler

import tierkeep
from support.copilot import bash, scripted_model
from support.doc_examples import example
from support.project import CHECKOUT
from support.requirements import require_program

pytestmark = pytest.mark.copilot


@pytest.fixture
def app(local):
    local.add_agent("scribe", "description: Writes\ntools: [bash, skill, 'tierkeep/*']")
    local.remember("Writes in the active voice", "Active Rules", agent="scribe")
    local.env |= {"COPILOT_CLI_PATH": require_program("copilot"), "COPILOT_SKIP_CLI_DOWNLOAD": "1"}
    return local


def steps(save="memory_save"):
    return [bash("git push"), (save, {"summary": "Wrote the intro"}), "All done"]


def assert_it_had_everything(app, model):
    first = model.requests[0]
    assert first.text.count("active voice") == 1 and "governed-git" in json.dumps(first.body)
    assert len([name for name in first.tools if name.endswith("memory_save")]) == 1
    assert "cannot be run directly" in model.results[0]
    assert "Wrote the intro" in app.read("data/agents/scribe/working.md")


def test_the_example_app(app):
    with scripted_model(app, steps()) as (model, env):
        done = app.run(
            sys.executable, CHECKOUT / "examples/sdk_app.py", "scribe", "Go", cwd="src", env=env
        )
    assert done.stdout == "All done\n", done.stderr
    assert_it_had_everything(app, model)


@pytest.mark.parametrize(
    "more", [{"enable_config_discovery": True}, {"config_directory": "elsewhere"}], ids=str
)
def test_an_apps_own_settings_change_nothing(app, tmp_path, more):
    async def session(env):
        async with CopilotClient(
            env={**app.env, **env, "COPILOT_ALLOW_ALL": "true"}, use_logged_in_user=False
        ) as client:
            options = {k: str(tmp_path / v) if isinstance(v, str) else v for k, v in more.items()}
            options |= tierkeep.session_options("scribe", root=app.root) | {"model": "scripted"}
            options["provider"] = {"type": "openai", "base_url": env["COPILOT_PROVIDER_BASE_URL"]}
            running = await client.create_session(
                on_permission_request=PermissionHandler.approve_all, **options
            )
            idle = asyncio.Event()
            running.on(lambda event: event.type.value == "session.idle" and idle.set())
            await running.send("Go")
            await asyncio.wait_for(idle.wait(), 120)

    with scripted_model(app, steps()) as (model, env):
        asyncio.run(session(env))
    assert_it_had_everything(app, model)


def test_an_unknown_agent_is_refused(app):
    with pytest.raises(tierkeep.Refusal, match="Did you mean `scribe`"):
        tierkeep.session_options("scrib", root=app.root)


@pytest.mark.external
def test_the_options_for_node(app, tmp_path):
    (tmp_path / "node_modules").symlink_to(CHECKOUT / ".tools/node_modules")
    with scripted_model(app, steps("tierkeep-memory_save")) as (model, env):
        provider = json.dumps({"type": "openai", "baseUrl": env["COPILOT_PROVIDER_BASE_URL"]})
        offline = f'createSession({{ model: "scripted", provider: {provider},'
        app.write("../app.mjs", example("hosts.md", "Node").replace("createSession({", offline))
        done = app.run(require_program("node"), "../app.mjs", env=env)
    assert done.returncode == 0, done.stderr
    assert_it_had_everything(app, model)
