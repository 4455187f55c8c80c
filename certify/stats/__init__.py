"""Bounds and tests: arrays in, numbers out. Only `thompson_replays` needs torch."""
