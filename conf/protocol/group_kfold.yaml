_target_: action_mlp.data.protocols.GroupKFold
folds: 5  # fewer if there are fewer groups
