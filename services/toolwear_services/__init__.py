"""The BentoML services, their metrics and the shop-floor page."""

from toolwear import telemetry

telemetry.switch_off()
