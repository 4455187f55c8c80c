"""Helps a user to start: `init`, `check` and `demo`."""
