defaults:
  - category
  - _self_

_target_: action_mlp.encode.codebooks.ComponentCodebook
split_ratio: 2.0    # a cluster of this many times the mean size is split again
discard_ratio: 0.3  # one of this many times the mean size, or less, is dropped
max_depth: 20
