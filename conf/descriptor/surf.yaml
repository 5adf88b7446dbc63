_target_: action_mlp.extract.descriptors.SURF
oriented: false  # true turns each window to its dominant gradient
