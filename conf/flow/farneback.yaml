_target_: action_mlp.extract.flow.Farneback
backend: auto  # torch on a GPU or when gradients are wanted, else opencv; either can be forced
pyr_scale: 0.5
levels: 3
winsize: 15    # larger is smoother and bears more noise
iterations: 3
poly_n: 5
poly_sigma: 1.2
gaussian: false
finest_level: 0  # 1 halves the frames first, for a quarter of the cost
