"""Full-text search of all memory. Start with searcher.py."""
