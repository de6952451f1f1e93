"""One module a method, each with `fit(tables, **params) -> list[Member]`."""
