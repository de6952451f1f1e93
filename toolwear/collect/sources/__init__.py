"""Live sources. Each module has `batches(machine, marks)`, which yields what is new until the source fails."""
