"""Readers of tables, one for each file format, and the types of their columns."""
