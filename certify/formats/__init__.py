"""A model of every file that certify reads or writes. Nothing here imports numpy or pandas."""
