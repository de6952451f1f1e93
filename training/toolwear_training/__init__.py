"""Fitting, held-out scoring, reports and the flows that run them."""
