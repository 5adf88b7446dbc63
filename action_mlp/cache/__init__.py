"""The cache: its keys and space, filling it, and fitting from it."""
