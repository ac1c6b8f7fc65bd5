"""The question that is put before something is removed or ended."""

from __future__ import annotations

from markupsafe import escape

from tierkeep.dashboard.request import PageRequest, page


def _question(req: PageRequest) -> dict[str, object]:
    # `as_sent` keeps a value from being redacted, so that the action gets what it got before.
    return {"asked": req.session.confirmation, "as_sent": escape}


ROUTES = [page("/confirm", "confirmation", _question)]
