"""Names, numbers and units as people and instruments write them."""
