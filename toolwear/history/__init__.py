"""A tool's log, the edges that it resolves to, and how each ended. All is pure, and imports no database."""
