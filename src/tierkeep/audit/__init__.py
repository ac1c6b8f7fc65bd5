"""`tierkeep audit` and `tierkeep status`: checks on agents' memory, and figures about it."""
