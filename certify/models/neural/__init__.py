"""Models that torch runs. Importing anything here imports torch."""
