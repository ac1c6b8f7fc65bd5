"""Reading what a team has configured: the compiled policy and the agent files."""
