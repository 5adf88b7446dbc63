# @package _global_
# Method B's experiment: MPII Cooking's seven rounds and 65 classes, the background among them. Give data.root.
defaults:
  - midlevel_paper
  - override /data: mpii
  - override /protocol: official
  - _self_

data:
  background: true
preprocess:
  area_px: 496944  # half of each side of 1624x1224
proposals:
  work_pixels: 124236  # a quarter
encoder:
  max_words: 48  # the one bound that the paper lacks: 975 detectors' whole histograms would not fit in memory
