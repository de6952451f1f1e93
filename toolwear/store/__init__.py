"""The database, the signal archive and the model registry."""
