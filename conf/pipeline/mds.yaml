# @package _global_
# Method A: motion dense sampling with component clustering. docs/mds.md explains each value.
defaults:
  - /flow: farneback
  - /sampler: constant_count
  - /descriptor: surf
  - /codebook: component
  - /encoder: windows
  - /classifier: rbf_vote
  - _self_

preprocess:
  _target_: action_mlp.extract.preprocess.Preprocess
  area_px: 76800  # 320x240, which the settings in pixels presume
  enlarge: true
  crop: null        # [left, top, right, bottom], as shares of the frame's sides
  fps: 30.0         # faster clips drop frames to come near it
  max_frames: 2048  # longer clips keep the features of evenly spaced stretches

masks:
  _target_: action_mlp.extract.masks.MotionMasks
  threshold_px: 1.0          # flow above this is motion; raise it for noisy footage
  noisy_fraction: 0.1953125  # the paper's 15,000 of 76,800 pixels
  window: 11                 # of the motion map
  sigmas: 2.0                # Eq. 1
  temperature: 0.0           # above 0 the masks are soft and carry gradients

scales:
  _target_: action_mlp.extract.samplers.MaskScales
  local_min: 1.2   # Eq. 3; a window is 21 scales wide
  local_add: 1.2
  global_min: 2.4  # Eq. 4
  global_add: 2.4
  window: 41
  full_fraction: ${masks.noisy_fraction}

points:
  _target_: action_mlp.extract.motion_sampling.MotionDenseSampling
  flow: ${flow}
  masks: ${masks}
  sampler: ${sampler}
  scales: ${scales}
  descriptor: ${descriptor}
  stride: 1            # 2 describes every second mask, which halves the cache and the encoding time
  min_clean_masks: 10  # with fewer, a clip counts as noisy throughout

extraction:
  _target_: action_mlp.extract.extraction.Extraction
  preprocess: ${preprocess}
  extractors:
    - ${points}

vocabulary:
  _target_: action_mlp.encode.vocabulary.Vocabulary
  codebook: ${codebook}
  source: points
  channels: null
  agreement: 0.9995  # 1 searches every word

codebook_size:  # for codebook=kmeans: as many words as the per-class codebooks give on UCF11
  words: 9900
  samples: 300000
