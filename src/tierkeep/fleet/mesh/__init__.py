"""Messages between workspaces, kept in SQLite or PostgreSQL. `operations.perform` is the way in."""
