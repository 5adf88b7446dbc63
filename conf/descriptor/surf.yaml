_target_: action_mlp.extract.descriptors.SURF
oriented: false  # true turns each window to its dominant gradient
sigma: ${oc.select:paper.sigma,5.0}  # of the weights in a window; SURF's own is 3.3
