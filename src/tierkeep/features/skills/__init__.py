"""Creating, listing, matching and linting a repository's skills."""
