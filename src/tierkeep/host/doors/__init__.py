"""Offering our tools to a session, through MCP or the extension."""
