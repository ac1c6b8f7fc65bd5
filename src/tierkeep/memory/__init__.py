"""Agents' memory: reading its Markdown files, and changing them without losing anything.

Start with store.py for reading, and with save.py for writing.
"""
