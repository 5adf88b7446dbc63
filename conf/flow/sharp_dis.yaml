_target_: action_mlp.extract.flow.SharpDIS
finest_level: 1  # 0 searches at full size, at about four times the cost
stride_px: 3
iterations: 6
