"""Bounds and tests: arrays in, numbers out. Nothing here needs more than numpy and scipy."""
