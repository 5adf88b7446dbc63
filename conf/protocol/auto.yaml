_target_: action_mlp.data.protocols.Auto
folds: 5  # grouped where groups are known; unused where the data come with a test split
