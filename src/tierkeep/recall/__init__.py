"""Search over all of memory, and scopes."""
