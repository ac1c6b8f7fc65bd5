"""Locations, clock, locks, atomic writes, journal, session marks and processes."""
