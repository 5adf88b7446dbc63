# @package _global_
# Method B, with proposals described by a frozen image model. Not in the paper; it needs the extra `fusion`.
defaults:
  - override /pipeline: midlevel

proposals:
  pretrained:
    _target_: action_mlp.extract.pretrained_regions.PretrainedRegions
    area_px: 37632  # 224x168; time grows in proportion
    backbone:
      _target_: action_mlp.extract.backbone.Backbone
      weights: facebook/dinov2-small  # a name on the Hugging Face hub, or a folder
      half_precision: true
detectors:
  sees: embedding
encoder:
  terms: [global, unary, pair, layout, pretrained]
