"""A team's YAML workflows: which of them an event sets off, and running their steps."""
