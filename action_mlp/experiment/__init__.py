"""Running folds, scoring them and writing the run folder."""
