_target_: action_mlp.extract.masks.BaseMasks
threshold_px: 0.5
temperature: 0.0
