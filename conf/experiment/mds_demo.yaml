# @package _global_
# Method A, scaled down to the 30 synthetic clips.
defaults:
  - override /pipeline: mds

codebook:
  words: 150
  samples: 15000
