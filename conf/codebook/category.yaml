_target_: action_mlp.encode.codebooks.CategoryCodebook
words: ${oc.select:paper.words,300}        # a class: the paper's C
samples: ${oc.select:paper.samples,30000}  # a class
iterations: 10
