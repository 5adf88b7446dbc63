"""Flow, masks, grids and tracks."""
