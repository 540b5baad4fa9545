import numpy as np

from fusebench import ALL_KINDS, Inputs, Integrator, Range
from fusebench.arrays import Floats, Labels


class BlockPLS(Integrator):
    """Multiblock sparse PLS, the method of DIABLO (Singh et al. 2019).

    Each component is a sparse direction in each modality that covaries with the classes and, by
    `design`, with the other modalities' directions. Each modality then predicts the classes from
    its own components, and counts by how well they correlate with them.
    """

    kinds = ALL_KINDS
    reads = "features"
    space = {"keep": Range(5, 300, log=True), "components": Range(1, 6), "design": [0.0, 0.1, 0.5]}
    budget = 12

    keep: int = 100
    """Features of each modality in each component."""
    components: int = 3
    design: float = 0.1
    top: int | None = 2000

    def learn(self, inputs: Inputs, y: Labels) -> None:
        targets, left = inputs.targets(y), list(inputs.blocks)
        rotations = [np.zeros((block.shape[1], self.components), np.float32) for block in left]
        for c in range(self.components):
            directions = self._directions(left, targets)
            for m, direction in enumerate(directions):
                block, rotation = inputs.blocks[m], rotations[m]
                variate = left[m] @ direction
                left[m] = left[m] - np.outer(
                    variate, variate @ left[m] / (variate @ variate + 1e-6)
                )
                # The same variate, as weights on the block before any deflation.
                earlier = block @ rotation
                overlap = earlier.T @ (block @ direction) / (np.square(earlier).sum(axis=0) + 1e-6)
                rotation[:, c] = direction - rotation @ overlap
        self.entry_, self.heads_ = rotations, []
        for block, rotation in zip(inputs.blocks, rotations, strict=True):
            head = np.linalg.lstsq(variates := block @ rotation, targets, rcond=1e-4)[0]
            self.heads_.append(
                head * np.linalg.norm(variates @ head) / (np.linalg.norm(targets) + 1e-12)
            )

    def _directions(self, blocks: list[Floats], targets: Floats) -> list[Floats]:
        """Alternate over the blocks until the class variate settles."""
        joined = np.vstack([block.T @ targets for block in blocks])
        goal = targets @ np.linalg.eigh(joined.T @ joined)[1][:, -1]
        directions = [np.zeros(block.shape[1], np.float32) for block in blocks]
        variates = np.zeros((len(blocks), len(targets)), np.float32)
        for _ in range(10):
            before = variates.copy()
            for m, block in enumerate(blocks):
                pull = goal + self.design * (variates.sum(axis=0) - variates[m])
                directions[m] = self._sparse(block.T @ pull)
                variates[m] = block @ directions[m]
            goal = targets @ _unit(targets.T @ variates.sum(axis=0))
            if np.allclose(variates, before, atol=1e-2):
                break
        return directions

    def _sparse(self, direction: Floats) -> Floats:
        """Soft-thresholded so that `keep` entries are left."""
        size = np.abs(direction)
        cut = np.partition(size, -self.keep - 1)[-self.keep - 1] if self.keep < len(size) else 0
        return _unit(np.sign(direction) * np.maximum(size - cut, 0))

    def infer(self, inputs: Inputs) -> Floats:
        return np.sum(inputs.through(self.heads_).blocks, axis=0)

    def embed(self, inputs: Inputs) -> dict[str, Floats]:
        return {"joint": np.hstack(inputs.blocks)} | dict(
            zip(self.modalities_, inputs.blocks, strict=True)
        )


def _unit(vector: Floats) -> Floats:
    return vector / (np.linalg.norm(vector) + 1e-12)
