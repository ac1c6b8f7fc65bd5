"""The check after a call: undo or hold what it did to protected files."""
