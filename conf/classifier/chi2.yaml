# One-vs-all χ² SVMs, as in method B's experiments. See docs/patches.md.
_target_: action_mlp.classify.chi2_svm.Chi2SVM
kernel: additive   # or exponential
gamma: 1.0         # for the exponential kernel
cost: 10.0
balanced: true     # classes weigh the same, whatever their size
scaling: diagonal  # spread ignores what all clips have in common
fusion: scores     # one SVM a term; kernels trains one on their sum, as in Eq. 10
weights:  # 0 switches a term off; one that the encoder does not give is ignored
  global: 1.0
  unary: 0.3
  pair: 0.05
  response: 0.05
  appearance: 0.5
