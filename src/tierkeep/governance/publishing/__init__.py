"""What a public file must pass."""
