"""Handlers that are named by a string, which neither mypy nor import-linter can follow."""

import importlib
from pathlib import Path

import pytest

from tierkeep import features
from tierkeep.cli import parser
from tierkeep.hooks.entry_point import HANDLERS
from tierkeep.tools.registry import TOOLS
from tierkeep.workspace.imports import import_by_name

FOLDER = Path(features.__file__).parent


@pytest.mark.parametrize("name", TOOLS)
def test_a_tool_has_its_handler(name):
    assert callable(import_by_name(TOOLS[name].handler))


@pytest.mark.parametrize("event", HANDLERS)
def test_a_hook_event_has_its_handler(event):
    assert callable(import_by_name(f"hooks.{HANDLERS[event]}"))


def test_every_command_has_its_module():
    assert "doctor" in parser.build().format_help()  # This imports every command's module.


def test_every_feature_folder_is_in_the_list():
    folders = {path.parent.name for path in FOLDER.glob("*/__init__.py")}
    assert folders == {feature.name for feature in features.FEATURES}


def test_every_features_tools_are_registered():
    for path in FOLDER.glob("*/tools.py"):
        module = importlib.import_module(f"tierkeep.features.{path.parent.name}.tools")
        assert set(module.TOOLS) <= set(TOOLS.values()), path


def test_every_features_policy_section_is_compiled():
    on_disk = {
        ".".join(path.relative_to(FOLDER).with_suffix("").parts)
        for path in FOLDER.rglob("policy_section.py")
    }
    listed = {add_to.__module__ for add_to in features.policy_compilers()}
    assert listed == {f"tierkeep.features.{name}" for name in on_disk}


@pytest.mark.parametrize("feature", features.FEATURES, ids=lambda feature: feature.name)
def test_a_feature_has_the_hooks_that_it_lists(feature):
    assert (FOLDER / feature.name / "hooks.py").exists() == bool(feature.hooks)
    for function in feature.hooks:
        assert callable(import_by_name(f"features.{feature.name}.hooks.{function}"))


@pytest.mark.parametrize("accessor", [features.commit_gates, features.file_validators])
def test_what_the_git_tools_call_in_features_resolves(accessor):
    functions = list(accessor())
    assert functions
    assert all(map(callable, functions))


def test_every_features_check_resolves():
    checks = dict(features.checks())
    assert checks
    assert all(map(callable, checks.values()))
