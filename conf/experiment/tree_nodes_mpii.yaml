# @package _global_
# What Tables 1 and 2 of method B share: no detectors, and the HOG of the last four tree nodes.
defaults:
  - override /data: mpii
  - override /protocol: official
  - override /pipeline: midlevel
  - override /encoder: tree_nodes

preprocess:
  area_px: 496944
proposals:
  work_pixels: 124236
  max_rows: 4
vocabulary:
  channels: [hog]
refit: false
