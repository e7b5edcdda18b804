#!/usr/bin/env python3
"""Prints the polynomial coefficients that kernels/cpu/simd/functions.h uses, highest power first."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


def minimax(
    function: Callable[[float], float], weight: Callable[[float], float], low: float, high: float, degree: int
) -> tuple[Array, float]:
    """Minimises the largest weighted error by Lawson's reweighted least squares."""
    points = np.linspace(low, high, 4000)
    weights = np.array([weight(x) for x in points])
    basis = np.vander(points, degree + 1) * weights[:, None]
    values = np.array([function(x) for x in points]) * weights
    emphasis = np.ones_like(points)
    for _ in range(2000):
        root = np.sqrt(emphasis)
        coefficients = np.linalg.lstsq(basis * root[:, None], values * root, rcond=None)[0]
        errors = np.abs(basis @ coefficients - values)
        emphasis *= errors / (emphasis @ errors)
    return np.asarray(coefficients, dtype=np.float64), float(errors.max())


def normal_tail(x: float) -> float:
    return math.erfc(x / math.sqrt(2)) / 2


def show(title: str, fit: tuple[Array, float]) -> None:
    print(f"{title}, error {fit[1]:.1e}:\n  " + ", ".join(f"{c:.9g}F" for c in fit[0]))


def main() -> None:
    half = math.log(2) / 2
    show(
        "(exp(r) - 1) / r",
        minimax(lambda r: math.expm1(r) / r, lambda r: abs(r) / math.exp(r), -half, half, 4),
    )
    # The weight's floor keeps the tail's relative error small where its absolute error no longer matters.
    show(
        "log(P(Z > x))",
        minimax(lambda x: math.log(normal_tail(x)), lambda x: max(normal_tail(x), 1e-4), 0, 6, 8),
    )


if __name__ == "__main__":
    main()
