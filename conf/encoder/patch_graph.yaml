_target_: action_mlp.encode.patch_graph.PatchGraph
vocabulary: ${vocabulary}
detectors:
  _target_: action_mlp.encode.detectors.PatchDetectors
  per_class: 15
terms: [global, unary, pair, response]
