# The flow of the Dense Trajectories program.
_target_: action_mlp.extract.flow.PyramidFarneback
scales: 8
winsize: 11
iterations: 2
poly_n: 7
poly_sigma: 1.5
median_px: 5
