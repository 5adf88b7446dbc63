"""The report, the plots, and the pictures of what a model looked at."""
