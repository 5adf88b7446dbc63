# @package _global_
# Method B, Table 2: merging with and without the size term. Only the ratios of the weights matter.
defaults:
  - tree_nodes_mpii
  - _self_

proposer:
  colour_weight: 0.5
  motion_weight: 0.5
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      proposer.size_weight: 0.5,0
