"""From a record to the sound part of its cut."""
