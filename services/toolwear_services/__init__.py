"""The BentoML services, their metrics and the shop-floor page."""
