"""Keys, signatures and the rules of verification. Nothing here imports numpy, pandas or torch."""
