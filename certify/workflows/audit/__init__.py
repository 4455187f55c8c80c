"""Training an auditor, picking rows, taking judgements back, and certifying from them."""
