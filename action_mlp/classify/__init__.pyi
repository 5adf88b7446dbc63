from .base import Classifier as Classifier
from .chi2_svm import Chi2SVM as Chi2SVM
from .linear_svm import LinearSVM as LinearSVM
from .max_margin import MaxMargin as MaxMargin
from .rbf_vote import RbfVote as RbfVote
