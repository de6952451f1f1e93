"""The HTTP API: its calls, bodies and errors, and what every call goes through."""
