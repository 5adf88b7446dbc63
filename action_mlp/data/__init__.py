"""Decoding, data set layouts, protocols, the cache and the data modules."""
