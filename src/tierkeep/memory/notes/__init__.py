"""Team notes: durable entries that reach the team through pull requests, one to a file.

A save puts a note in the queue (queue.py), a commit takes it along (outbox.py), and every clone
reads it from the default branch once it is merged (default_branch.py).
"""
