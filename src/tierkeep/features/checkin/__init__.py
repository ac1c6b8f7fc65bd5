"""Check-ins: ask every agent for news, and send a person one digest."""
