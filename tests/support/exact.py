"""Least squares in rational arithmetic."""

from fractions import Fraction

import numpy as np


def _cross_products(columns):
    exact = np.array([[Fraction(value) for value in column] for column in columns])
    return exact @ exact.T


def _eliminated(cross, place):
    """The cross-products of the later columns, with the one at `place` regressed out."""
    row = cross[place, place + 1 :]
    return cross[place + 1 :, place + 1 :] - np.outer(row, row / cross[place, place])


def exact_sse(columns, y):
    cross = _cross_products([*columns, y])
    while len(cross) > 1:
        cross = _eliminated(cross, 0)
    return cross[0, 0]


def exact_sses(data):
    """The SSE of every subset of the columns of [X y]."""
    sses = {}

    def descend(terms, first, cross):
        sses[terms] = float(cross[-1, -1])
        for place in range(len(cross) - 1):
            descend((*terms, first + place), first + place + 1, _eliminated(cross, place))

    descend((), 0, _cross_products(data.T.tolist()))
    return sses


def exact_solution(columns, y):
    system = _cross_products([*columns, y])[:-1]
    for at, pivot in enumerate(system):
        pivot = pivot / pivot[at]
        system -= np.outer(system[:, at], pivot)
        system[at] = pivot
    return system[:, -1].astype(float)
