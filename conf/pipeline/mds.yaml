# @package _global_
# Method A: motion dense sampling with component clustering. docs/mds.md explains each value.
# experiment=mds_paper undoes the departures from the paper.
defaults:
  - /flow: quick_farneback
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
  threshold_px: 0.25          # flow below this is never motion
  relative: 1.2               # raises each field's threshold by so many times its RMS speed; or null
  remove_camera_motion: true  # pan, zoom and roll
  noisy_fraction: 1.0         # a field in which more of the frame moves is left out
  window: 11                  # of the motion map
  sigmas: 2.0                 # Eq. 1
  temperature: 0.0            # above 0 the masks and the grid are soft, and carry gradients

scales:
  _target_: action_mlp.extract.samplers.MaskScales
  local_min: 2.0   # Eq. 3; a window is 21 scales wide
  local_add: 2.0
  global_min: 3.0  # Eq. 4
  global_add: 3.0
  window: 41
  full_fraction: 0.1953125  # of the frame; the global scale stops growing there

points:
  _target_: action_mlp.extract.motion_sampling.MotionDenseSampling
  flow: ${flow}
  masks: ${masks}
  sampler: ${sampler}
  scales: ${scales}
  descriptor: ${descriptor}
  stride: 3            # every third mask; neighbours share two of their three flow fields
  min_clean_masks: 10  # with fewer, a clip counts as noisy throughout
  floor_levels: 5.0    # frames that change less, in every 8x8 block, get no mask; raise it for noisy footage
  mirror_local: true   # a limb and its mirror image share their words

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
  words: 3300
  samples: 300000
