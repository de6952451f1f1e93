"""Trained models as data, and how they run."""
