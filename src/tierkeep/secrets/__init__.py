"""Finding credentials and hidden characters in text."""
