"""Numbers that describe a cut."""
