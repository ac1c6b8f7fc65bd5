"""Kinds of agent, and which agents each kind may start."""
