# @package _global_
# Method B, Table 3: the descriptor channels.
defaults:
  - midlevel_mpii
  - _self_

refit: false
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      vocabulary.channels: "[hog],[hof],[mbhx],[mbhy],[mbhx,mbhy],[hog,hof,mbhx,mbhy]"
