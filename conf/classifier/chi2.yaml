# One-vs-all χ² SVMs, as in method B's experiments. See docs/patches.md.
_target_: action_mlp.classify.chi2_svm.Chi2SVM
kernel: additive   # or exponential
gamma: 1.0         # for the exponential kernel
cost: 10.0
balanced: true     # classes weigh the same, whatever their size
scaling: spread    # diagonal also counts what all clips have in common, which drowns the pair term
fusion: kernels    # one SVM on the terms' sum, as in Eq. 10; scores trains one a term
mapped: true       # a small, quick model; false is the exact additive kernel, which keeps the training clips
weights: null      # of the terms, by name; a pipeline that has several sets them
