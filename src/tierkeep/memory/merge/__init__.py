"""Three-way merges of memory files."""
