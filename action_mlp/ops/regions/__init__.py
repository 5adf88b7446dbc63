"""Superpixels, saliency, and their merging into boxes."""
