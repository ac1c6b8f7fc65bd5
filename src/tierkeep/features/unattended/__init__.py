"""Running an agent with no person present, for schedules, check-ins and pipelines."""
