"""Teams of agents: a manifest, progress towards a goal, and stand-ups."""
