defaults:
  - chi2
