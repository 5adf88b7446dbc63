"""Labelling a long recording: its segments, with their start and end times."""
