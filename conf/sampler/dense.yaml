_target_: action_mlp.extract.samplers.DenseGrid
step_px: ${oc.select:paper.step_px,22}  # at 320x240, as many points as the constant-count grid has
