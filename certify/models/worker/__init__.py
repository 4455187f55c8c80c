"""Runs a model in a process of its own, so that a crash, a hang or a memory leak ends only that."""
