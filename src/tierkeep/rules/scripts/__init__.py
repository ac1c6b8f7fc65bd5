"""Script rules: YAML workflows, in gh-hookflow's format, that run before or after a call."""
