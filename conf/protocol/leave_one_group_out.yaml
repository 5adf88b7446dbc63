_target_: action_mlp.data.protocols.LeaveOneGroupOut
only: null  # a list such as [daria,eli] tests just those groups
