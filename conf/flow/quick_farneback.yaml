defaults:
  - farneback
  - _self_

finest_level: 1
levels: 2
winsize: 9
iterations: 2
