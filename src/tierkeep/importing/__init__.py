"""Sorting memory that was kept elsewhere into tiers."""
