_target_: action_mlp.classify.chi2_svm.Chi2SVM
kernel: additive
cost: 10.0
weights: null
scaling: diagonal
fusion: kernels
gamma: 1.0
balanced: true
