"""The shop-floor page: rendered on the server, with nothing loaded from elsewhere."""
