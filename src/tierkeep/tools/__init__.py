"""The tools that agents call: the registry, the dispatcher, and the memory and git tools."""
