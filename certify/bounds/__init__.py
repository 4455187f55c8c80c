"""Confidence bounds and sequential tests: arrays in, numbers out."""
