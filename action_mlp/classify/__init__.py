"""Stages that turn vectors into class scores."""
