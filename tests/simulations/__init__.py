"""Simulations and synthetic data sets. The tests run them small, and the benchmarks in full."""
