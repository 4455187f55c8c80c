"""Assessing a model, and what can be done with a stored run: replay, diff and export."""
