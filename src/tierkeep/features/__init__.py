"""The optional features."""
