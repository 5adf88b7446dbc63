"""From Hydra configs to objects."""
