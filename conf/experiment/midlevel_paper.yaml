# @package _global_
# Method B as the paper has it, for any clips: none of our savings and none of our terms. See docs/patches.md.
defaults:
  - override /pipeline: midlevel
  - override /flow: pyramid_farneback

tracks:  # those of the Dense Trajectories program
  stride_px: 5
  scales: 8
  max_per_frame: null
  pool_px: 4
  flow_step_px: 2
  image_step_px: 1
proposals:
  max_rows: null  # every node of the tree
encoder:
  terms: [global, unary, pair]
  patch_words: null
  max_words: 4000
classifier:  # Eq. 10: one model, whose terms weigh the same
  weights: {global: 1.0, unary: 1.0, pair: 1.0}
