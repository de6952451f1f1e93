"""One module for each `method` of params.yaml, with `fit(table, **options) -> Member | None`.

It gives None where the process has nothing for it to read. Its keyword-only parameters are its options in params.yaml.
A new method is one file here, if one of the kinds in `toolwear.models.members` can run what it fits.
"""
