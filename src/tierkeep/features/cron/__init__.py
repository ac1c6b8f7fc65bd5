"""Schedules, which run agents and commands at the times in cron.json."""
