"""Plumbing: errors, whole-file writes, threads and processes."""
