"""Local memory: one copy for the whole clone, under its git directory. Start with views.py."""
