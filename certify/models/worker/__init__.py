"""Runs a model in a process of its own, so that its crash, hang or greed ends only that."""
