"""Code given inline to an interpreter: the literal paths it writes and commands it runs."""
