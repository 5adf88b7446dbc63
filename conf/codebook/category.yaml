_target_: action_mlp.encode.codebooks.CategoryCodebook
words: 900      # a class: the paper's C
samples: 90000  # a class
iterations: 10
