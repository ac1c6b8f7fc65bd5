"""Copilot's dialects in, answers out: the hook events, the MCP server and a scripted model."""
