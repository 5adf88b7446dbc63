_target_: action_mlp.classify.rbf_vote.RbfVote
cost: 1.0
gamma: ${oc.select:paper.gamma,null}  # null is 1 over the mean squared distance between training rows
max_rows: 8000  # a class, in training; memory grows with its square
