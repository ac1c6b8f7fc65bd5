"""The constitution: one text that every agent is given before its memory."""
