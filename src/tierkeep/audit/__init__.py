"""Finding what is wrong with memory, and how the fleet stands."""
