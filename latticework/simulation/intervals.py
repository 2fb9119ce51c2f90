"""Estimates with 95% confidence intervals. The run is the unit: operations of one run are not independent."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import fsum, sqrt
from statistics import NormalDist

Z = NormalDist().inv_cdf(0.975)
FEWEST_RUNS = 5  # below this, `_student` is no longer close

Pairs = Sequence[tuple[float, float]]  # for each run, a part and its whole


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


def wilson(share: float, trials: float) -> Estimate:
    pull = Z * Z / trials
    centre = (share + pull / 2) / (1 + pull)
    reach = sqrt(pull * share * (1 - share) + pull * pull / 4) / (1 + pull)
    return _rounded(share, max(centre - reach, 0), min(centre + reach, 1))


def ratio(pairs: Pairs) -> Estimate:
    """The sum of the parts over the sum of the wholes. With wholes of 1, that is a mean."""
    value, reach = _ratio(pairs)
    return _rounded(value, max(value - reach, 0), value + reach)


def share(pairs: Pairs) -> Estimate:
    """A ratio from 0 to 1, as Wilson's interval for as many independent trials as would be this precise.

    If the runs do not vary at all, each counts as one trial, so that "never seen" keeps an upper bound.
    """
    value, reach = _ratio(pairs)
    return wilson(value, value * (1 - value) * (Z / reach) ** 2 if reach > 1e-12 else len(pairs))


def _ratio(pairs: Pairs) -> tuple[float, float]:
    """The ratio, and half the width of its interval by the delta method."""
    runs, total = len(pairs), max(fsum(whole for _, whole in pairs), 1)
    value = fsum(part for part, _ in pairs) / total
    squares = fsum((part - value * whole) ** 2 for part, whole in pairs)
    return value, _student(runs - 1) * sqrt(squares * runs / (runs - 1)) / total


def _student(freedom: int) -> float:
    """The quantile of Student's t, by Fisher's expansion around that of the normal."""
    terms = (
        (Z**3 + Z) / 4,
        (5 * Z**5 + 16 * Z**3 + 3 * Z) / 96,
        (3 * Z**7 + 19 * Z**5 + 17 * Z**3 - 15 * Z) / 384,
    )
    return Z + sum(term / freedom**power for power, term in enumerate(terms, start=1))


def _rounded(*numbers: float) -> Estimate:
    """The last digits differ between maths libraries."""
    return Estimate(*(round(number, 6) for number in numbers))
