# @package _global_
# The default: short tracks and a few still frames, as Fisher vectors. See docs/fast.md.
defaults:
  - /flow: sharp_dis
  - /codebook: kmeans
  - /encoder: fisher
  - /classifier: linear
  - _self_

preprocess:
  _target_: action_mlp.extract.preprocess.Preprocess
  area_px: 518400  # 960x540: the detail that the zoom can draw on
  enlarge: false
  crop: null       # [left, top, right, bottom], as shares of the frame's sides
  fps: null        # faster clips drop frames to come near it; null is 12.5, or more for brief clips
  max_frames: 512  # longer clips keep the features of evenly spaced stretches

tracks:
  _target_: action_mlp.extract.short_tracks.ShortTracks
  flow: ${flow}
  area_px: 19200  # the working size, 160x120; time grows in proportion
  stretch: 12     # steps that share one zoom
  length: null    # steps of a track; null is 6, or 3 for brief clips
  points: 64      # tracks that start on a frame
  patch_px: [16, 32]
  max_zoom: 6.0   # 1 always shows the whole frame
  margin: 0.15
  height_weight: 1.8  # of a track's height in the view
  place_weight: 0.4   # of its place among the other tracks
  ignore_disturbances: true  # light, noise, the camera's own move and burnt-in clocks are no motion
  remove_camera_motion: true
  mirror: true      # tracks that go left are described as if they went right
  mirror_hof: true  # false tells directions apart more surely
  moving_hog: true  # false lets HOG see the scene too
  outline: true
  borrow: true      # intervals shorter than a stretch take a few frames from around them

stills:
  _target_: action_mlp.extract.stills.StillPatches
  interval_s: 1.5
  area_px: 25600
  scales: 3
  stride: 2
  height_weight: 1.0

extraction:
  _target_: action_mlp.extract.extraction.Extraction
  preprocess: ${preprocess}
  extractors:
    - ${tracks}
    - ${stills}

terms:  # the feature set that each term of the encoding is made of
  motion: tracks
  appearance: stills

vocabulary:  # only for the encoders that count words
  _target_: action_mlp.encode.vocabulary.Vocabulary
  codebook: ${codebook}
  source: tracks
  channels: null
  agreement: 0.9995

codebook_size:
  words: 1000
  samples: 50000
