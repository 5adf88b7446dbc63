_target_: action_mlp.encode.codebooks.KMeansCodebook
words: ${codebook_size.words}      # in all; each pipeline has its own default
samples: ${codebook_size.samples}
iterations: 10
