"""Recall without being asked: on a prompt, a file, a command or a failure."""
