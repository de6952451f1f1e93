"""From a machine's control, live or recorded, to passes. A source only yields values; `cutting` does the rest."""
