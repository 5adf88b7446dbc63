# @package _global_
# `fast`, plus a frozen pretrained image model. It needs the extra `fusion`. See docs/pretrained.md.
defaults:
  - fast
  - _self_

pretrained:
  _target_: action_mlp.extract.pretrained_windows.PretrainedWindows
  weights: facebook/dinov2-small  # a name on the Hugging Face hub, or a folder
  revision: null  # the hub's branch, tag or commit; the model stores the commit
  half_precision: true  # three times as fast, on processors that have instructions for it
  window: 24      # frames that share one zoom, about 2 s
  frames: 3       # of each window, that an image model sees; time grows in proportion
  patches: 24     # of each frame, those that change most
  area_px: 37632  # what an image model sees, 224x168; time grows in proportion
  max_zoom: 3.0   # 1 turns the zoom off

extraction:
  extractors:
    - ${tracks}
    - ${stills}
    - ${pretrained}

terms:
  pretrained: embeddings/pooled
  patches: embeddings/patch
