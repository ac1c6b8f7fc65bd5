"""Effects and rules to a verdict."""
