"""What schedules, check-ins and pipelines share: running an agent that nobody watches."""
