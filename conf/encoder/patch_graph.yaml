_target_: action_mlp.encode.patch_graph.PatchGraph
vocabulary: ${vocabulary}
detectors: ${detectors}
terms: [global, unary, pair, layout]  # the paper has the first three; limbs helps on film clips
threshold: -1.0   # a detector's best proposal is a patch if it scores above this
recall: 0.9       # a good detector also gets the threshold that this share of its class pass; null for none
overlap: 7        # δ of Eq. 5, in frames
eta: 3            # η of Eq. 7
speed_power: 2.0  # Eq. 7's Gaussians widen with the speed; 1 gives them one width
patch_words: 128  # groups of words that patches and cells count; null counts the words, as the paper does
max_words: 400    # kept in a unary histogram; lower it to save memory with many classes and words
part_words: 64    # of the appearance term
shape_words: 128  # of the limbs term
sample_clips: 64  # training clips that give those words and the terms' scales
