"""Each tool's name, what a model is told of it, its schema and where its handler is."""
