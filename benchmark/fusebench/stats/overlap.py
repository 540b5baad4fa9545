"""How much of one modality's score the other modalities' features predict. It reads no label.

Every prediction is made with the sample's own group left out, from one eigendecomposition.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fusebench.arrays import Floats, Ints, largest

MOST_COLUMNS = 400
"""Where samples and features both exceed this, only so many leading components are kept."""
LEADING = 30
"""The features of a modality for which a twin is sought: those most like its score."""
CURVED_COMPONENTS = 27
"""The leading components whose products stand for curves. There are 378 of those."""
PENALTIES = np.logspace(-5, 1, 10)
"""As shares of the sum of all squared values."""
FALSE_TWINS = 0.05
"""The chance of finding any twin among unrelated features."""
CHUNK = 1024


def components(values: Floats, most: int = MOST_COLUMNS) -> Floats:
    """(samples, at most `most`): scores on the leading principal axes, through the origin."""
    if min(values.shape) > 2 * most:  # a randomised range finder (Halko et al. 2011)
        probe = np.random.default_rng(0).standard_normal((len(values), most), dtype=np.float32)
        values = values @ np.linalg.qr(values.T @ (values @ (values.T @ probe)))[0]
    wide = values.shape[1] > len(values)
    products = values @ values.T if wide else values.T @ values
    if not products.size:
        return np.zeros((len(values), 0))
    squares, axes = np.linalg.eigh(products.astype(float))
    kept = np.flatnonzero(squares > 1e-6 * squares[-1])[::-1][:most]
    return axes[:, kept] * np.sqrt(squares[kept]) if wide else values @ axes[:, kept]


@dataclass(frozen=True, eq=False)
class Rest:
    """The other modalities, as sets of `components` for ridge regression."""

    straight: list[Floats]
    """Their features, alone and with more or less weight on the `twins`."""
    curved: Floats
    """The products of their leading components."""
    groups: Ints

    @classmethod
    def of(cls, columns: Floats, twins: Floats, groups: Ints) -> Rest:
        axes = components(columns - columns.mean(axis=0))
        straight = [axes]
        if twins.shape[1]:
            twins = twins - twins.mean(axis=0)
            twins *= np.linalg.norm(axes) / np.linalg.norm(twins)
            straight += [components(np.hstack([twins, share * axes])) for share in (1, 0.2)]
        leading = axes[:, :CURVED_COMPONENTS]
        first, second = np.triu_indices(leading.shape[1])
        products = leading[:, first] * leading[:, second] * np.where(first == second, 1, 2**0.5)
        return cls(straight, components(products - products.mean(axis=0)), groups)

    def predict(self, score: Floats) -> Floats:
        """(samples, columns) `score`, each sample's from the other groups' scores alone."""
        found = _best_prediction(score, self.straight, self.groups)
        if found.any():  # the score may be a curve of this prediction, such as one that saturates
            z = np.clip(found / np.sqrt(np.square(found).mean()), -3, 3)
            bends = np.hstack([z, np.abs(z), *(np.tanh(slope * z) for slope in (1, 3))])
            bent = components(bends - bends.mean(axis=0))
            found += _best_prediction(score - found, [bent], self.groups)
        return found + _best_prediction(score - found, [self.curved], self.groups)


def twins(
    score: Floats, own: Floats, others: Sequence[Floats], rows: Ints, independent: int
) -> Floats:
    """(rows, twins): the modality's leading features, each as a curve of one other feature.

    A few features that were copied from thousands are lost on a ridge regression; this finds them.
    `own` and `others` are standardised features, of which `score` covers `rows`. Only a likeness
    beyond chance counts, as judged by the number of `independent` samples.
    """
    spread_out = np.zeros((score.shape[1], len(own)), own.dtype)
    spread_out[:, rows] = score.T
    likeness = np.square(spread_out @ own).sum(axis=0)
    leading = own[np.ix_(rows, largest(likeness, LEADING))]
    leading = (leading - leading.mean(axis=0)) / _lengths(leading)
    closest, sources = np.zeros(leading.shape[1]), np.zeros(leading.shape)
    for other in others:
        for start in range(0, other.shape[1], CHUNK):
            block = other[rows, start : start + CHUNK]
            shares = sum(np.square(leading.T @ x / _lengths(x)) for x in (block, np.abs(block)))
            best = np.max(shares, axis=1)
            closer = best > closest
            closest[closer] = best[closer]
            sources[:, closer] = block[:, np.argmax(shares, axis=1)[closer]]
    # By chance, two columns explain more than a share s once in (1 - s) ** (-(n - 3) / 2) tries.
    tries = len(closest) * sum(other.shape[1] for other in others) / FALSE_TWINS
    found = np.flatnonzero(closest > 1 - max(tries, 1) ** (-2 / max(independent - 3, 1)))
    curves = [_curve(sources[:, j], leading[:, j]) for j in found]
    return np.reshape(curves, (len(found), len(score))).T


def _lengths(columns: Floats) -> Floats:
    """Of each column about its mean. Infinite for one that is constant, but for rounding."""
    squares = np.einsum("ij,ij->j", columns, columns)
    spread = squares - columns.sum(axis=0) ** 2 / len(columns)
    return np.sqrt(np.where(spread > 1e-3 * squares, spread, np.inf))


def _curve(x: Floats, y: Floats) -> Floats:
    basis = np.column_stack([np.ones(len(x)), x, np.abs(x), x**2, x * np.abs(x)])
    return basis @ np.linalg.lstsq(basis, y, rcond=1e-6)[0]


def _best_prediction(score: Floats, candidates: Sequence[Floats], groups: Ints) -> Floats:
    """Of the ridge regressions on each of the `candidates`; zeros, unless one beats those."""
    order = np.argsort(groups, kind="stable")
    sizes = np.bincount(groups)[groups[order]]
    by_size = [order[sizes == size].reshape(-1, size) for size in np.unique(sizes)]
    best = score
    for columns in candidates:
        squares = np.square(columns).sum(axis=0)
        # Without an intercept, centring would let all other samples give a sample's score away.
        axes = np.column_stack(
            [np.full(len(score), len(score) ** -0.5), columns / np.sqrt(squares)]
        )
        projected, blocks = axes.T @ score, [axes[rows] for rows in by_size]
        for penalty in PENALTIES * squares.sum():
            kept = np.append(1, squares / (squares + penalty))
            errors = score - axes @ (kept[:, None] * projected)
            for rows, block in zip(by_size, blocks, strict=True):
                # From a group's errors in the fit to its errors had it been left out.
                leverage = (block * kept) @ block.transpose(0, 2, 1)
                errors[rows] = np.linalg.solve(np.eye(rows.shape[1]) - leverage, errors[rows])
            if np.square(errors).sum() < np.square(best).sum():
                best = errors
    return score - best
