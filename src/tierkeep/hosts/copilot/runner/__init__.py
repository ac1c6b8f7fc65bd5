"""Running an agent in Copilot with nobody watching."""
