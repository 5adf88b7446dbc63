defaults:
  - sharp_dis
  - _self_

stride_px: 4  # about half as many patches
