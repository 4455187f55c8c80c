"""Adapters of models, one for each format, and the worker process that runs them."""
