# @package _global_
# `fast`, plus a frozen pretrained video model. It needs the extra `fusion`. See docs/pretrained.md.
defaults:
  - fusion
  - _self_

pretrained:
  weights: microsoft/xclip-base-patch32  # with a GPU, try facebook/vjepa2-vitl-fpc64-256
  patches: 12
