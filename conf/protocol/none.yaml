_target_: action_mlp.data.protocols.NoTest
