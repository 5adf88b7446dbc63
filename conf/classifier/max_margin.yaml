# Method B's Eq. 11.
_target_: action_mlp.classify.max_margin.MaxMargin
cost: 10.0
weights: null
power: 0.5  # square roots suit histograms; the paper has 1
balanced: true
