"""Readers of data, adapters of models, and the meaning that a target gives to both."""
