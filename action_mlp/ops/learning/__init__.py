"""Clustering, mixtures, kernels and solvers."""
