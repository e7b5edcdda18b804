#!/usr/bin/env python3
"""Prints the coefficients that kernels/maths.h and quick_powers.h use, highest power first."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating[Any]]


def show_fit(title: str, points: Array, values: Array, weights: Array, degrees: tuple[int, int]) -> None:
    """Fits P/Q, with Q(0) = 1, to the least weighted maximum error, by Lawson's reweighted least squares."""
    split = degrees[0] + 1
    basis = np.hstack(
        [np.vander(points, split), -np.vander(points, degrees[1] + 1)[:, :-1] * values[:, None]]
    )
    scales = np.abs(basis).max(axis=0)
    emphasis = np.ones_like(points)
    below = np.ones_like(points)
    for step in range(1000):
        rows = np.sqrt(emphasis) * weights / below
        found = np.linalg.lstsq(basis / scales * rows[:, None], values * rows, rcond=None)[0] / scales
        numerator, denominator = found[:split], np.append(found[split:], 1)
        below = np.polyval(denominator, points)
        errors = np.abs(np.polyval(numerator, points) / below - values) * weights
        if step > 5:  # By then the denominator has settled.
            emphasis *= errors / (emphasis @ errors)
    print(f"{title}, error {errors.max():.1e}")
    for coefficients in (numerator, denominator):
        print("  " + ", ".join(f"{c:.9g}F" for c in coefficients))


def main() -> None:
    r = np.linspace(-math.log(2) / 2, math.log(2) / 2, 4000)
    show_fit("(exp(r) - 1) / r", r, np.expm1(r) / r, np.abs(r) / np.exp(r), (4, 0))
    show_fit("(exp(r) - 1) / r, relative to itself", r, np.expm1(r) / r, r / np.expm1(r), (5, 0))
    f = np.linspace(1e-4, 1, 4000)
    show_fit("(2^f - 1) / f", f, (2**f - 1) / f, f / 2**f, (4, 0))
    x = np.linspace(1e-3, 5.5, 4000)
    above_half = np.array([math.erf(value / math.sqrt(2)) / 2 for value in x])
    show_fit("(P(Z < x) - 1/2) / x, in x^2", x * x, above_half / x, x, (5, 5))


if __name__ == "__main__":
    main()
