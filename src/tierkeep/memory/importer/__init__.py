"""`tierkeep import`.

source.py reads a file and history_source.py git's history. placement.py sorts the items, and
writer.py saves them.
"""
