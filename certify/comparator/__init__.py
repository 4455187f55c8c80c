"""Chooses the best of several models, scoring no more rows than that takes."""
