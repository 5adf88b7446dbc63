_target_: action_mlp.classify.rbf_vote.RbfVote
cost: 1.0
gamma: 1.0
max_rows: 8000  # a class, in training; memory grows with its square
