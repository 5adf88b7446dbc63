_target_: action_mlp.encode.tree_nodes.TreeNodes
vocabulary: ${vocabulary}
nodes: 4  # the last so many of each key frame's tree
