_target_: action_mlp.encode.bag_of_words.BagOfWords
vocabulary: ${vocabulary}
