"""Clarifications: an agent asks a person a question, and an action waits for the answer."""
