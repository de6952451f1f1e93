"""A module for each kind of signal file. Each has `read(data, limit_bytes) -> list[Column]`."""
