_target_: action_mlp.data.protocols.KFold
folds: 5  # known groups stay whole; data.group_pattern=none splits them
