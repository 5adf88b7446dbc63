# @package _global_
# Method A, scaled down to the 30 synthetic clips.
defaults:
  - override /pipeline: mds

protocol:
  folds: 3
codebook:
  words: 150
  samples: 15000
