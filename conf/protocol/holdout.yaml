_target_: action_mlp.data.protocols.Holdout
test_fraction: 0.25  # met as nearly as whole groups allow
