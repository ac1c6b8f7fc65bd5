"""Finding credentials, hidden characters and injected orders in text, and quoting it safely."""
