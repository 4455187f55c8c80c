"""Keys, signatures and their verification. Nothing here imports numpy, pandas or torch."""
