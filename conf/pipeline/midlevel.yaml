# @package _global_
# Method B: motion saliency and mid-level patches. See docs/proposals.md and docs/patches.md.
defaults:
  - trajectories
  - /proposer: huffman
  - _self_
  - override /encoder: patch_graph

saliency:
  _target_: action_mlp.extract.saliency.MotionSaliency
  regions: 300         # raise it for small, far actors
  compactness: 30.0
  iterations: 4
  reach: 0.25          # of the frame's diagonal
  camera: affine
  texture_levels: 2.0
  floor_px: 0.2
  floor_levels: 1.0
  bins: 10             # fewer raise the foreground threshold
  temperature: 0.0

proposals:
  _target_: action_mlp.extract.proposals.Proposals
  flow: ${flow}
  saliency: ${saliency}
  proposer: ${proposer}
  key_step: 10
  max_key_frames: 30
  work_pixels: 19200
  max_rows: 64  # a key frame; null keeps every node of the tree
  keep_last: 4
  max_overlap: 0.8

detectors:
  _target_: action_mlp.encode.detectors.PatchDetectors
  per_class: 15

extraction:
  extractors:
    - ${tracks}
    - ${proposals}
