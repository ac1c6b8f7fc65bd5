"""Recalls entries at the moment when they matter: on a prompt, with a file, and after a failure."""

from __future__ import annotations

import os

from tierkeep.hosts import tool_calls
from tierkeep.memory.recall import triggers
from tierkeep.policy import agents

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.hooks.context import HookContext
    from tierkeep.hosts.tool_calls import AnalyzedCall
    from tierkeep.memory.search.items import Item
    from tierkeep.shell.model import Effects
    from tierkeep.workspace.session_state import SessionState

_MAX_JOBS = 3
_MAX_FILES = 20
_FILES_REMEMBERED = 500
# These show the files that they are given.
_SHOWS_FILES = (
    "cat", "bat", "head", "tail", "less", "more", "nl", "tac", "sed", "awk", "grep", "egrep", "rg",
    "jq", "yq", "cut", "diff", "get-content", "gc", "type", "select-string", "sls",
)  # fmt: skip


def current_triggers(context: HookContext, state: SessionState) -> triggers.Triggers:
    """Every command needs these, so the index is opened only if they are out of date."""
    found = triggers.Triggers(context.repo, context.policy(), state.agent)
    if found.are_current() or not agents.has_memory(context.repo, state.agent):
        return found
    from tierkeep.memory.recall import lookup

    return lookup.current_triggers(context.memory(state))


def tell(
    context: HookContext, state: SessionState, moment: str, subject: str, items: list[Item]
) -> list[str]:
    """Give the agent the first few of the entries that it has not had since the last compaction."""
    from tierkeep.memory import usage
    from tierkeep.memory.recall import hints

    message, ids = hints.message(
        context.memory(state),
        subject,
        items,
        context.now,
        room=hints.MAX_BYTES - context.bytes_recalled,
        share=moment != usage.FILE,
        shown=state.entries_injected,
    )
    context.bytes_recalled += len(message.encode())
    state.entries_injected += ids
    usage.record(context.repo, moment, ids, context.now)
    return context.keep([message] if message else [])


def on_prompt(context: HookContext, state: SessionState, prompt: str) -> list[str]:
    if not agents.has_memory(context.repo, state.agent):
        return []
    from tierkeep.memory import refresh, usage
    from tierkeep.memory.recall import lookup

    memory = context.memory(state)
    refresh.refresh(memory, context.now)  # Since the last turn, a person may have edited or pulled.
    items = lookup.for_prompt(memory, prompt)
    if not state.memory_was_cut:
        items = lookup.not_loaded_at_start(memory, items, context.now)
    return tell(context, state, usage.PROMPT, "this request", items) if items else []


def on_failure(
    context: HookContext, state: SessionState, command: str, effects: Effects, output: str
) -> list[str]:
    if not agents.has_memory(context.repo, state.agent):
        return []
    from tierkeep.memory import usage
    from tierkeep.memory.recall import lookup, relevance
    from tierkeep.shell import outcome

    jobs = outcome.jobs(effects)[:_MAX_JOBS]
    errors = outcome.error_lines(output.replace(context.repo.root, ""))
    found = lookup.find(
        context.memory(state),
        lambda db: relevance.for_failure(db, state.agent, command, jobs, errors),
    )
    return tell(context, state, usage.FAILURE, "this failure", found) if found else []


def files_shown_by(context: HookContext, call: AnalyzedCall) -> list[str]:
    """The files that a tool such as `view`, or a command such as `cat`, shows. From the root."""
    places = [
        os.path.join(run.cwd, word)
        for run in call.effects.runs
        if run.cwd and os.path.basename(run.argv[0] or "").lower() in _SHOWS_FILES
        for word in run.argv[1 : _MAX_FILES + 1]
        if word
    ]
    places += tool_calls.files_read(call.call, context.event.cwd)
    names = [context.repo.relative(place) for place in places if os.path.isfile(place)]
    return list(dict.fromkeys(filter(None, names)))


def on_files(context: HookContext, state: SessionState, paths: list[str]) -> list[str]:
    """What is known about files that the agent reads or edits. `paths` are from the root."""
    if not paths:
        return []
    current_triggers(context, state)
    paths = [path for path in paths[:_MAX_FILES] if path and path not in state.files_recalled]
    paths = triggers.files_with_keys(context.repo, paths)
    if not (paths and agents.has_memory(context.repo, state.agent)):
        return []
    from tierkeep.memory import usage
    from tierkeep.memory.recall import lookup
    from tierkeep.workspace.text.sanitizer import list_names

    found = lookup.about_files(context.memory(state), paths)
    messages = tell(context, state, usage.FILE, list_names(paths, 2, 100), found) if found else []
    # What did not fit comes with the next read or edit.
    if found is not None and not messages:
        state.files_recalled = [*state.files_recalled, *paths][-_FILES_REMEMBERED:]
    return messages
