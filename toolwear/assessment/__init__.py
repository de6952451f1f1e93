"""From an edge's passes and measurements to wear, remaining life and advice."""
