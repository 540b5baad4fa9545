import numpy as np

from fusebench import ALL_KINDS, Inputs, LateFusion, Pool
from fusebench.arrays import Floats, Labels


class Averaging(LateFusion):
    """The mean of the base models' predictions.

    Weak members draw a mean quantity or risk towards the average, so there it is stretched back by
    one fitted slope.
    """

    kinds = ALL_KINDS

    stretch_ = None  # type: Pool | None

    def learn(self, inputs: Inputs, y: Labels) -> None:
        members = len(inputs.owners)
        self.weights_ = np.full(members, 1 / members)
        if inputs.outcome.kind != "classification":
            mean = self._scores(inputs, inputs.average(self.weights_))
            self.stretch_ = Pool.fit(mean, y, np.ones(1), 1.0, inputs.outcome)
            self.weights_ *= max(self.stretch_.weights[0], 1e-3)

    def infer(self, inputs: Inputs) -> Floats:
        mean = inputs.average(self.weights_)
        return self.stretch_(self._scores(inputs, mean)) if self.stretch_ else mean

    def _scores(self, inputs: Inputs, mean: Floats) -> Floats:
        return inputs.outcome.scores(mean)[:, None]
