from typing import Self

import numpy as np
from sklearn.svm import SVC, LinearSVC

from fusebench.arrays import Floats, Ints
from fusebench.core.learner import both_sides
from fusebench.core.tunable import Range
from fusebench.kernels import nystrom
from fusebench.learners._kernel import RadialLearner


class SVM(RadialLearner):
    """A support vector machine with an RBF kernel, each class against the rest."""

    space = {"gamma": Range(0.2, 4.0, log=True), "C": Range(0.1, 30.0, log=True)}
    budget = 5

    C: float = 1.0

    def fit(self, X: Floats, y: Ints) -> Self:
        kernel = self.kernel(X)
        if X.shape[1] == len(X):
            sides = [1] if y.max() == 1 else range(y.max() + 1)
            dual, offsets = np.zeros((len(X), len(sides))), np.zeros(len(sides))
            for column, k in enumerate(sides):
                model = SVC(kernel="precomputed", C=self.C).fit(kernel, y == k)
                dual[model.support_, column], offsets[column] = (
                    model.dual_coef_[0],
                    model.intercept_[0],
                )
        else:
            basis = nystrom(kernel)
            model = LinearSVC(C=self.C, dual=True, tol=0.1, random_state=self.seed).fit(
                kernel @ basis, y
            )
            dual, offsets = basis @ model.coef_.T, model.intercept_
        self.dual_, self.offsets_ = both_sides(dual), both_sides(offsets[None])[0]
        return self
