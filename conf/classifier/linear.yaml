_target_: action_mlp.classify.linear_svm.LinearSVM
cost: 20.0
costs: {pretrained: 2.0, patches: 2.0}  # of the terms that fusion and video add
weights: null  # such as {appearance: 0}; terms left out get the weight that does best on held-out groups
# Left out if the first shows that each class has its own scene, and the rest nearly suffices.
scene: [appearance, motion/hog, pretrained, patches]
