# @package _global_
# Method B: motion saliency and mid-level patches. See docs/proposals.md and docs/patches.md.
defaults:
  - trajectories
  - /proposer: huffman
  - optional term_weights@classifier.weights: ${classifier}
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
  key_step: 12
  max_key_frames: 30
  work_pixels: 19200
  max_rows: 32  # a key frame; null keeps every node of the tree
  keep_last: 4
  max_overlap: 0.8
  as_bytes: true  # halves the cache

detectors:
  _target_: action_mlp.encode.detectors.PatchDetectors
  per_class: 15
  min_area: 0.02          # of the frame; smaller boxes are mostly blank
  components: 128         # whitened axes of the HOG
  colour_weight: 0.5      # more, and detectors learn the colours of the training scenes
  candidates: 48          # a class; time grows with this, negatives and rounds
  positives: 5000         # proposals from each half of the training clips
  negatives: 2000
  members: 5              # a detector's positives
  members_per_clip: 2
  rounds: 5
  cost: 0.1
  ranking_proposals: 400  # a clip
  max_cosine: 0.9         # a candidate more alike than this to a better one is skipped
  variety: 0.5            # at 0, all of a class's detectors may settle on one object
  cross_fit: true         # fit the later stages on scores from the SVM that has not seen the clip
  picks: null             # [[class index, candidate], ...] replaces the ranking of those classes
  sees: appearance        # HOG and colour; experiment=midlevel_pretrained has the other choice

extraction:
  extractors:
    - ${tracks}
    - ${proposals}
