"""The publishing gate: checks on public files before they are committed."""
