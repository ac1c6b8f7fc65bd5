"""`tierkeep import`: source.py reads a file, placement.py sorts it, and writer.py saves it."""
