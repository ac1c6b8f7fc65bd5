"""Teams of agents: a goal, a roster and phases. Hooks import `standing`."""
