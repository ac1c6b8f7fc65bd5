"""`tierkeep import`: sorting a Markdown file, JSON or an SQLite table into tiers."""
