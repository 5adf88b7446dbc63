"""Speed measurements, as ratios taken in one run. See docs/results.md."""
