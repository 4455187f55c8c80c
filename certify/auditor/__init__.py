"""Picks rows for people to judge, and certifies an error rate from their judgements."""
