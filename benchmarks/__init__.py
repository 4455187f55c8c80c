"""Simulations and timings. The tests run the same code at a smaller size."""
