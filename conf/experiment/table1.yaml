# @package _global_
# Method B, Table 1: the colour space of the merging.
defaults:
  - tree_nodes_mpii
  - _self_

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      proposer.colour_space: rgb,nrgb,lab,rgi,hsv
