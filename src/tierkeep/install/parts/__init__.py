"""The optional parts of the policy. Each module has `add_to(draft)`."""
