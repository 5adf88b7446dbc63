_target_: action_mlp.encode.patch_graph.PatchGraph
vocabulary: ${vocabulary}
detectors: ${detectors}
terms: [global, unary, pair, response]
