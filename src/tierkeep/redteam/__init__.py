"""Trying to get round the installed guard, in scratch repositories."""
