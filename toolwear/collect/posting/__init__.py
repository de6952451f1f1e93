"""The queue on disk, and the thread that empties it into the server."""
