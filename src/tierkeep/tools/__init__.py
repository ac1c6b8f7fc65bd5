"""The one registry of tools, which every door reaches."""
