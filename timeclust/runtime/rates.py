"""A rate's confidence interval, and shares and rates in words."""

import math

Z_95 = 1.959964


def wilson_interval(rate: float, n_trials: float) -> tuple[float, float]:
    """Wilson's 95% interval for a rate that was seen in so many independent trials."""
    pull = Z_95**2 / n_trials
    middle = (rate + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * rate * (1 - rate) + pull**2 / 4) / (1 + pull)
    low = middle - reach if rate > 0 else 0.0
    high = middle + reach if rate < 1 else 1.0
    return low, high


def percent(share: float) -> str:
    """A whole percentage, which is 0% or 100% only if the share is."""
    if 1e-9 < share <= 0.005:
        return "<1%"
    if 0.995 <= share < 1 - 1e-9:
        return ">99%"
    return f"{share:.0%}"


def multiple(ratio: float) -> str:
    """A ratio to one decimal place, which is 0 only if the ratio is."""
    if ratio < 0.05:
        return "<0.1" if ratio else "0"
    return f"{ratio:.1f}"


def rate(share: float) -> str:
    """A percentage to two figures, such as 0.40%, 4.0% or 40%, since rates of goals and errors are often small."""
    if 0 < share < 0.00995:
        return f"{share:.2%}"
    if 0 < share < 0.0995:
        return f"{share:.1%}"
    return percent(share)
