# @package _global_
# Method B's holistic baseline: dense trajectories as a bag of words. See docs/trajectories.md.
defaults:
  - /flow: quick_dis
  - /region: null  # region=masks starts tracks only inside method A's base masks
  - /codebook: kmeans
  - /encoder: bag_of_words
  - /classifier: chi2
  - _self_

preprocess:
  _target_: action_mlp.extract.preprocess.Preprocess
  area_px: 76800  # raise it for small movements in large frames; time grows in proportion
  enlarge: false  # tracks are taken at all scales anyway
  crop: null      # [left, top, right, bottom], as shares of the frame's sides
  fps: 30.0         # faster clips drop frames to come near it
  max_frames: 2048  # longer clips keep the features of evenly spaced stretches

tracks:
  _target_: action_mlp.extract.trajectories.DenseTrajectories
  flow: ${flow}
  region: ${oc.select:region,null}
  length: 15
  stride_px: 6
  patch_px: 32
  scales: 4                          # patches of 32 to 90 px; the public program has 8
  quality: 0.001
  min_spread_px: 1.7320508075688772  # √3; lower it to keep slower movements
  max_per_frame: 36                  # of the tracks that end on it; null keeps all
  max_at_start: 320                  # of the first frame's tracks, which are most of a short clip's
  remove_camera_motion: false
  pool_px: 8                         # 1 is exact and slow
  flow_step_px: 4                    # 1 is exact
  image_step_px: 2                   # 1 is exact
  as_bytes: true                     # halves the cache

extraction:
  _target_: action_mlp.extract.extraction.Extraction
  preprocess: ${preprocess}
  extractors:
    - ${tracks}

vocabulary:
  _target_: action_mlp.encode.vocabulary.Vocabulary
  codebook: ${codebook}
  source: tracks
  channels: [hog, hof, mbhx, mbhy]  # `shape` is there too
  agreement: 0.9995                 # 1 searches every word

codebook_size:  # for codebook=kmeans, a channel
  words: 4000
  samples: 100000
