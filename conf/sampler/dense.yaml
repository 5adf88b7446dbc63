_target_: action_mlp.extract.samplers.DenseGrid
step_px: 16  # 300 points at 320x240, as many as the constant-count grid
