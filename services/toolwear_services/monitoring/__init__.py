"""Prometheus metrics, and the monitor that watches drift and real error."""
