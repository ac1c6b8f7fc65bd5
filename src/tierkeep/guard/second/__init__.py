"""The second line: finding protected files that changed by no governed route."""
