"""The git operations behind the dev_* tools, and the safety net that keeps what they discard."""
