# @package _global_
# Method A as the paper has it: pipeline=mds without the departures that docs/mds.md lists.
defaults:
  - override /pipeline: mds
  - override /flow: farneback

masks:
  threshold_px: 1.0
  relative: null
  remove_camera_motion: false
  noisy_fraction: 0.1953125  # 15,000 of 76,800 pixels
scales:
  local_min: 1.2
  local_add: 1.2
  global_min: 2.4
  global_add: 2.4
points:
  stride: 1
  floor_levels: 0.0
  mirror_local: false
codebook_size:
  words: 9900

paper:  # for whichever sampler, descriptor, codebook, encoder and classifier are chosen
  points: 300
  step_px: 16
  sigma: 3.3
  words: 900
  samples: 90000
  windows: 50
  length: 10
  gamma: 1.0
