"""Script rules: YAML workflows, in gh-hookflow's format, that run around a call."""
