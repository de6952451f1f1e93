"""Setting up a shop: its tool list and its past lives, for the API and the pages alike."""
