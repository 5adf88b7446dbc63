_target_: action_mlp.encode.window_histograms.WindowHistograms
vocabulary: ${vocabulary}
windows: ${oc.select:paper.windows,10}  # a clip
length: ${oc.select:paper.length,5}     # frames with descriptors
norm: sqrt                              # sqrt, l2, l1 or none
