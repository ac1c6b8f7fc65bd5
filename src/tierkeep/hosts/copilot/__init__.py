"""GitHub Copilot: its payloads, tool names, transcript, settings and files."""
