"""Confidence intervals by bootstrap over groups, because the clips of one person are not independent."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse, stats

from action_mlp.experiment.record import Rows

RESAMPLES = 1000
CONFIDENCE = 0.95

Bounds = tuple[float, float]  # of a confidence interval


@dataclass(frozen=True)
class Bootstrap:
    """The headline figures of each resample. Runs that tested the same groups get the same resamples."""

    figures: dict[str, np.ndarray]  # (RESAMPLES,) each
    units: int  # how many groups, or clips, were drawn from
    unit: str

    def interval(self, name: str) -> Bounds | None:
        """``None`` where resampling tells nothing: there is one group, or all resamples agree."""
        values = self.figures[name]
        if self.units < 2 or np.ptp(values) < 1e-9:
            return None
        # Plain percentiles are too narrow for few groups, so they are moved out as far as Student's t asks.
        reach = stats.t.ppf((1 + CONFIDENCE) / 2, self.units - 1) * np.sqrt(self.units / (self.units - 1))
        low, high = np.quantile(values, stats.norm.cdf([-reach, reach]))
        return float(low), float(high)

    def minus(self, other: Bootstrap) -> Bootstrap:
        """Paired differences. Both runs must have tested the same clips."""
        differences = {name: values - other.figures[name] for name, values in self.figures.items()}
        return Bootstrap(differences, self.units, self.unit)


def intervals(rows: Rows, drawn: Bootstrap) -> dict[str, Bounds | None]:
    """Each headline figure's interval. That of accuracy also covers Wilson's, so 100% is never certain."""
    found = {name: drawn.interval(name) for name in drawn.figures}
    if drawn.units > 1:
        hits = int((rows.label == rows.prediction).sum())
        wilson = stats.binomtest(hits, len(rows)).proportion_ci(CONFIDENCE, "wilson")
        ends = [*wilson, *(found["accuracy"] or ())]
        found["accuracy"] = float(min(ends)), float(max(ends))
    return found


def bootstrap(rows: Rows) -> Bootstrap:
    """Draw the groups with replacement. A clip without a group is one of its own."""
    grouped = rows.group != ""
    names, unit = np.unique(np.where(grouped, rows.group, rows.files), return_inverse=True)
    count = len(names)
    weights = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES).T
    return Bootstrap(weighted_figures(rows, unit, weights), count, "groups" if grouped.any() else "clips")


def weighted_figures(rows: Rows, unit: np.ndarray, weights: np.ndarray) -> dict[str, np.ndarray]:
    """What :func:`metrics.score` would give if each clip were repeated as often as its unit's weight.

    Args:
        unit: ``(N,)`` each clip's row of ``weights``.
        weights: ``(units, resamples)`` whole numbers.
    """
    weights = np.ascontiguousarray(weights, dtype=np.float32)

    def totals(chosen: np.ndarray, bins: np.ndarray, count: int) -> np.ndarray:
        """``(count, resamples)``: the weight of the chosen clips in each bin."""
        ones = np.ones(chosen.sum(), np.float32)
        return sparse.csr_array((ones, (bins[chosen], unit[chosen])), (count, len(weights))) @ weights

    def total(chosen: np.ndarray) -> np.ndarray:
        return totals(chosen, np.zeros(len(rows), int), 1)[0]

    truth, claims, none = rows.members(rows.label), rows.members(rows.prediction), np.zeros(len(rows), bool)
    actual = np.stack([total(own) for own in truth.values()])
    hits = np.stack([total(own & claims.get(name, none)) for name, own in truth.items()])
    claimed = np.stack([total(claims.get(name, none)) for name in truth])

    unscored = none if rows.several else rows.prediction == ""
    scores = np.where(np.isnan(rows.scores) | unscored[:, None], -np.inf, rows.scores)
    columns = dict(zip(rows.classes, scores.T, strict=True))
    precision_sums = np.zeros_like(actual)
    for index, (name, members) in enumerate(truth.items()):
        # Precision only counts at the scores of the class's own clips, so all clips are binned by those.
        rank = -columns.get(name, np.full(len(rows), -np.inf))
        steps = np.unique(rank[members])
        bins = np.searchsorted(steps, rank)
        own, seen = totals(members, bins, len(steps)), totals(bins < len(steps), bins, len(steps))
        precision_sums[index] = (own * own.cumsum(0) / seen.cumsum(0).clip(min=1)).sum(0)

    def class_mean(above: np.ndarray, below: np.ndarray) -> np.ndarray:
        return (above / below.clip(min=1)).sum(0, dtype=float) / (actual > 0).sum(0)

    recall = class_mean(hits, actual)
    return {
        "accuracy": total(rows.label == rows.prediction).astype(float) / total(~none),
        "mean_class_accuracy": recall,
        "precision": class_mean(hits, claimed),
        "recall": recall,
        "map": class_mean(precision_sums, actual),
    }
