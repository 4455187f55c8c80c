"""Says, before the data is collected, how many rows a scheme needs."""
