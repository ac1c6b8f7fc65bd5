"""All that knows Copilot: its calls, its hooks, its doors for tools, and runs of it."""
