"""A person and the auditor at work on one audit. The web layer only carries this to a browser."""
