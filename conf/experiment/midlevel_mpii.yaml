# @package _global_
# Method B's experiment: MPII Cooking's seven rounds, with the paper's terms. Give data.root.
# For other clips, also give data=, protocol= and the two sizes below.
defaults:
  - override /data: mpii
  - override /protocol: official
  - override /pipeline: midlevel

preprocess:
  area_px: 496944  # half of each side of 1624x1224
proposals:
  work_pixels: 124236  # a quarter
encoder:
  terms: [global, unary, pair]
  max_words: 48  # bounds the memory of 960 detectors' histograms
