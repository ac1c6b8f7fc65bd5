"""Tiers, entries and records: reading an agent's memory, and changing it without loss."""
