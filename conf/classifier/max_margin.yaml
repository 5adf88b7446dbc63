# Method B's Eq. 11. See docs/patches.md.
_target_: action_mlp.classify.max_margin.MaxMargin
cost: 10.0
power: 0.5       # square roots suit histograms; the paper has 1
balanced: true   # classes weigh the same, whatever their size
tolerance: 0.01  # training stops this close to the minimum,
max_steps: 3000  # or after so many steps
weights: null    # of the terms, by name; a pipeline that has several sets them
