_target_: action_mlp.extract.proposers.GridProposer
cells: [6, 4, 2]  # one grid of so many cells a side for each entry
