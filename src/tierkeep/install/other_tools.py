"""Keeps the pack and the memory out of the way of a repository's formatters, linters and site."""

from __future__ import annotations

import os
import re

from tierkeep.hosts import pack_layout
from tierkeep.install import git_attributes, git_hook
from tierkeep.install.plan import InstallPlan
from tierkeep.workspace import files
from tierkeep.workspace.repo import PACK, Repo

# A site generator reads no folder whose name starts with a dot.
HIDDEN_ROOT = ".github/memory"
# For each tool, the file that tells it what to pass over.
IGNORE_FILES = {
    "prettier": ".prettierignore",
    "markdownlint": ".markdownlintignore",
    "eleventy": ".eleventyignore",
}
# markdownlint-cli2 reads no ignore file, but takes this one from any folder.
LINT_SETTINGS = (".markdownlint.json", b'{ "default": false }\n')
_MANIFESTS = ("package.json", ".pre-commit-config.yaml", "lefthook.yml", "Makefile")
_WORKFLOWS = ".github/workflows"
_HUGO_FOLDERS = ("layouts", "archetypes", "themes", "content")
_HUGO_SETTINGS = ("config.toml", "config.yaml", "config.yml", "config.json", "config/_default")
_SIZE_LIMITS = (".pre-commit-config.yaml", "lefthook.yml", ".husky/pre-commit")


def _text(repo: Repo, name: str) -> str:
    try:
        return (files.read(os.path.join(repo.root, name)) or b"").decode(errors="replace")
    except OSError:
        return ""


def site_generator(repo: Repo) -> str | None:
    """The name of one that would read data/ as its own, or publish the Markdown in it."""
    names = set(files.list_dir(repo.root))
    stems = {name.rpartition(".")[0] or name for name in names}
    has_settings = any(os.path.exists(repo.path(name)) for name in _HUGO_SETTINGS)
    signs = {
        "Hugo": "hugo" in stems or (has_settings and not names.isdisjoint(_HUGO_FOLDERS)),
        "Jekyll": "_config" in stems,
        "Middleman": "config.rb" in names and "source" in names,
        "Eleventy": not stems.isdisjoint((".eleventy", "eleventy.config")),
        "Quarto": "_quarto" in stems,
    }
    return next((name for name, is_there in signs.items() if is_there), None)


def _uses(repo: Repo, tool: str) -> bool:
    is_configured = any(name.lstrip(".").startswith(tool) for name in files.list_dir(repo.root))
    workflows = [f"{_WORKFLOWS}/{name}" for name in files.list_dir(repo.path(_WORKFLOWS))]
    return is_configured or any(tool in _text(repo, name) for name in (*_MANIFESTS, *workflows))


def private_advice(repo: Repo) -> list[str]:
    """These tools do not read git's info/exclude, and their own ignore files are the team's."""
    tools = " and ".join(tool for tool in IGNORE_FILES if _uses(repo, tool))
    return [f"Run on all files, {tools} will report ours too. Your CI never sees them."] * bool(
        tools
    )


def plan_ignore_files(plan: InstallPlan, memory_root: str, shipped: list[str]) -> None:
    """No layout of ours passes under every setting, so those tools are told to pass over it."""
    skills = [path.rpartition("/")[0] for path in shipped if path.endswith("/SKILL.md")]
    folders = [PACK, pack_layout.EXTENSION.rpartition("/")[0], *skills, memory_root]
    lines = [*[f"{folder}/" for folder in folders], pack_layout.HOOKS]
    settings_files = (".mcp.json", pack_layout.MCP, ".claude/settings", ".codex/hooks")
    lines += [path for path in shipped if path.startswith(settings_files)]
    lines.append(f"{_WORKFLOWS}/tierkeep*.yml")
    for tool, path in IGNORE_FILES.items():
        if _uses(plan.repo, tool):
            plan.add_generated(path, git_attributes.with_block(plan.read(path), lines, memory_root))
    settings = f"{memory_root}/{LINT_SETTINGS[0]}"
    if _uses(plan.repo, "markdownlint") and plan.read(settings) is None:
        plan.writes[settings] = LINT_SETTINGS[1]


def size_advice(repo: Repo, size: int) -> str | None:
    """What to do if a commit hook would refuse an engine of this many bytes."""
    hook = git_hook.display_name(repo, git_hook.hook_path(repo))
    for name in (*_SIZE_LIMITS, hook):
        text = _text(repo, name)
        limit = re.search(r"--maxkb\W+(\d+)", text)
        if "tierkeep/engine" in text or (limit and int(limit[1]) * 1024 > size):
            continue
        opening = (
            f"{name} limits the size of files, and {pack_layout.ENGINE} has {size >> 10:,} KB."
        )
        if "check-added-large-files" in text:
            setting = r"exclude: ^\.github/tierkeep/engine\.zip$"
            return f"{opening} Under check-added-large-files, add: {setting}"
        if re.search(r"large.?files?|max.?(file.?)?size|file.?size", text, re.IGNORECASE):
            return f"{opening} Exempt that file before you commit."
    return None
