"""Copilot caches an MCP server's list of tools from one session to the next."""

import pytest

from support.copilot import copilot, use

pytestmark = pytest.mark.copilot

MCP_ONLY = {"GITHUB_COPILOT_PROMPT_MODE_EXTENSIONS": "false"}


def test_a_tool_that_was_just_switched_on_is_there_even_if_the_server_starts_slowly(local):
    assert "tierkeep-add_task" not in copilot(local, [], env=MCP_ONLY).requests[0].tools
    local.compile_policy(local.read(".github/tierkeep/policy.yml") + "\ntasks: true\n")
    launcher = ".github/tierkeep/run.py"
    slowly = "import sys, time\nif sys.argv[1:] == ['mcp']: time.sleep(3)\n"
    local.write(launcher, slowly + local.read(launcher))
    local.commit()
    model = copilot(local, [use("add_task", {"title": "Pay"})], env=MCP_ONLY)
    assert "tierkeep-add_task" in model.requests[0].tools and '"Pay"' in model.results[0]
