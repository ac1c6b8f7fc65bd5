"""Before a call that only reads."""

from __future__ import annotations

from tierkeep.host import briefing
from tierkeep.workspace import marks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.host.session import Session


def before_read(session: Session) -> None:
    """Reached only while some session's compaction is pending."""
    marks.expire_flags(session.repo, session.now)
    with session.mark() as mark:
        if mark.due:
            briefing.give_memory(session, mark)
