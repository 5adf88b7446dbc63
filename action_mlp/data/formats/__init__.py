"""Readers of folders, manifests and the lists of known data sets."""
