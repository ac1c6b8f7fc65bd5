"""Installs, upgrades, verifies and removes the pack in a repository, and compiles its policy."""
