_target_: action_mlp.encode.patch_graph.PatchGraph
vocabulary: ${vocabulary}
detectors: ${detectors}
terms: [global, unary, pair, response, appearance]  # the paper has the first three
threshold: -1.0   # a detector's best proposal is a patch if it scores above this
overlap: 7        # δ of Eq. 5, in frames
eta: 3            # η of Eq. 7
max_words: 400    # kept in a unary histogram; lower it to save memory with many classes
part_words: 64    # of the appearance term
sample_clips: 64  # training clips that give those words and the terms' scales
