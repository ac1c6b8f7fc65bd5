"""Full-text search of all memory."""
