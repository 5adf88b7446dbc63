_target_: action_mlp.extract.samplers.ConstantCountGrid
points: ${oc.select:paper.points,150}  # N_f in Eq. 2
whole_step: false  # true rounds the step down, which gives up to four times the points
temperature: ${masks.temperature}  # above 0 the step and the points' weights carry gradients
