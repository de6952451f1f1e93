"""Fitting, held-out scoring, reports and the flows that run them."""

from toolwear import telemetry

telemetry.switch_off()
