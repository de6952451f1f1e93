"""Scoring on held-out tools, and the report of it."""
