"""Stages fitted on a training fold that turn features into vectors."""
