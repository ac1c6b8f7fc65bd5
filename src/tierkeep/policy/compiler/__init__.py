"""The building blocks with which each section of policy.yml is compiled."""
