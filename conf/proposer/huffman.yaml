_target_: action_mlp.extract.proposers.HuffmanProposer
colour_space: nrgb  # nrgb, rgb, lab, hsv or rgi (Table 1)
colour_bins: 25     # a channel; a list concatenates several histograms
saliency_bins: 25
colour_weight: 0.3333333333333333  # the three α of Eq. 4
motion_weight: 0.3333333333333333
size_weight: 0.3333333333333333
min_leaves: 2       # 1 also keeps single superpixels
