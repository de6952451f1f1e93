"""Which items of a control to follow, and what their values mean."""
