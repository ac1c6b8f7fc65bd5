"""Schedules: the jobs of cron.json, and running each firing once."""
