# @package _global_
# `fast`, plus a frozen pretrained image model. It needs the extra `fusion`. See docs/pretrained.md.
defaults:
  - fast
  - _self_

pretrained:
  _target_: action_mlp.extract.pretrained.PretrainedStills
  weights: facebook/dinov2-small  # a name on the Hugging Face hub, or a folder
  interval_s: 1.5
  area_px: 50176

extraction:
  extractors:
    - ${tracks}
    - ${stills}
    - ${pretrained}

terms:
  pretrained: embeddings
