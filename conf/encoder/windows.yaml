_target_: action_mlp.encode.window_histograms.WindowHistograms
vocabulary: ${vocabulary}
windows: 50  # a clip
length: 10   # frames with descriptors
norm: sqrt   # sqrt, l2, l1 or none
