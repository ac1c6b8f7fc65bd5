"""Before a call that only reads."""

from __future__ import annotations

import os

from tierkeep.guard import readonly_tools
from tierkeep.guard.paths import PathGuard
from tierkeep.shell.model import Effects
from tierkeep.workspace import session_state

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.hooks.context import HookContext
    from tierkeep.hosts.copilot.payload import HookEvent


def is_read(event: HookEvent) -> bool:
    """A host that ignores matchers runs both entries, and only one may spend a call's grant."""
    return (
        len(event.calls) == 1
        and not event.batch
        and readonly_tools.is_read_only(event.calls[0].name)
    )


def before_read(session: HookContext) -> None:
    """Reached only while some session's compaction is pending, or rules may bear on reads."""
    session_state.expire_flags(session.repo, session.now)
    ruled = session.policy().checks_reads and is_read(session.event)
    with session.session_state() as mark:
        if ruled:
            session.identify(mark)
        if mark.needs_memory_reload:
            from tierkeep.hooks import memory_injection

            memory_injection.give_memory(session, mark)
    if ruled:
        from tierkeep.hooks import team_rules

        guard = PathGuard(session.repo, session.policy(), mark.agent, os.environ)
        team_rules.before(session, mark, guard, [(session.event.calls[0], Effects())], [])
