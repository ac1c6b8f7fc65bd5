"""The mesh: messages between the agents of different repositories."""
