"""The operations behind the dev_* tools, and the safety net under them."""
