"""Many agents in one repository. It is handed a way to run one, and does not know Copilot."""
