_target_: action_mlp.extract.flow.DIS
preset: fast  # ultrafast, fast or medium, which resolves twice the detail at four times the cost
