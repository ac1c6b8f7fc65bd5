"""Locations, clock, locks, atomic writes, the journal, the baseline, marks and processes."""
