"""Stages that turn frames into features and learn nothing."""
