"""The hook events. `hook` runs one, and names the handler of each."""
