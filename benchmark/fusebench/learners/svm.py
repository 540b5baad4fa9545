import numpy as np
from sklearn.svm import SVC, SVR, LinearSVC, LinearSVR

from fusebench.arrays import Floats, Labels
from fusebench.core.learner import both_sides
from fusebench.core.response import Response
from fusebench.core.tunable import ALL_KINDS, Range
from fusebench.kernels import nystrom
from fusebench.learners._kernel import RadialLearner


class SVM(RadialLearner):
    """A support vector machine with an RBF kernel: each class against the rest, or a regression."""

    kinds = ALL_KINDS
    space = {"gamma": Range(0.2, 4.0, log=True), "C": Range(0.1, 30.0, log=True)}
    budget = 5

    C: float = 1.0

    def learn(self, X: Floats, response: Response) -> None:
        kernel, basis = self.kernel(X), None
        if X.shape[1] < len(X):
            basis = nystrom(kernel)
            kernel = kernel @ basis
        classify = response.outcome.kind == "classification" and response.offsets is None
        binary = response.outcome.width == 2
        fits = [
            self._fit(
                kernel, response.y == k if classify else response.targets[:, k], basis is None
            )
            for k in ([1] if binary else range(response.outcome.width))
        ]
        dual = np.column_stack([weights for weights, _ in fits])
        self.dual_ = dual if basis is None else basis @ dual
        self.offsets_ = np.array([intercept for _, intercept in fits])
        if binary:
            self.dual_, self.offsets_ = both_sides(self.dual_), both_sides(self.offsets_)[0]

    def _fit(self, kernel: Floats, truth: Labels, exact: bool) -> tuple[Floats, float]:
        """The weights of the columns of `kernel`, and the intercept."""
        classify = truth.dtype == bool
        if exact:
            model = (SVC if classify else SVR)(kernel="precomputed", C=self.C).fit(kernel, truth)
            weights = np.zeros(len(kernel))
            weights[model.support_] = model.dual_coef_[0]
        else:
            kind = LinearSVC if classify else LinearSVR
            model = kind(C=self.C, dual=True, tol=0.1, random_state=self.seed).fit(kernel, truth)
            weights = model.coef_.ravel()
        return weights, model.intercept_[0]
