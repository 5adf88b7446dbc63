_target_: action_mlp.extract.descriptors.SIFT
oriented: false  # true turns each window to its dominant gradient
