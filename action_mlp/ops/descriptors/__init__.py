"""Descriptors of points, boxes and tracks."""
