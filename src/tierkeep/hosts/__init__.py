"""All that is particular to an agent host, and the MCP server."""
