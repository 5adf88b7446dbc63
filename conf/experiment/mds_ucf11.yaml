# @package _global_
# Method A's experiment: the 1,168 clips of UCF11, leaving one group out. Give data.root.
defaults:
  - mds_paper
  - override /data: ucf11
  - override /protocol: official
