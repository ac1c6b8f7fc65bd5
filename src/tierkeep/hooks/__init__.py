"""One module for each hook event. An event comes in, and a decision goes out."""
