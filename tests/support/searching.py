"""Synthetic problems for the tests of selection."""

import numpy as np

FORMULAS = [
    "a + b + total + f + g + a:f",
    "0 + f + g + a + b + total",
    "b + c + a:f + a:g",
    "b + g + a:c + a:f",  # R gives f contrasts only while a:c is there.
    "0 + g + b + a:c + a:f",
    "f * g + a + b",
    "a + c + f:g",
    "poly(a, 2) * f + C(g, sum) + b + offset(c)",
    "f / a + b + g + within",
    "a * b * f",
]


def synthetic(seed, n=70):
    """`total` and `within` are aliased with a + b and with g. `rare` has two levels of one row."""
    rng = np.random.default_rng(seed)
    a, b, c = rng.normal(size=(3, n)).round(3)
    f, g = rng.integers(0, 3, n), rng.integers(0, 4, n)
    effects = [a, b, c, f == 1, g / 2, a * (f == 2), a * c, (f == 0) * (g == 1)]
    y = 1 + sum(rng.choice([0, 0.4, 1]) * effect for effect in effects) + rng.normal(size=n)
    rare = np.where(np.arange(n) % 2, "m", "n")
    rare[[3, 20]] = "a", "z"
    return {
        "y": y + 6 * (rare == "a") + 2 * (rare == "m"),
        "a": a,
        "b": b,
        "c": c,
        "total": a + b,
        "within": g**2.0,
        "w": rng.uniform(0.3, 3, n),
        "f": np.array(list("pqr"))[f],
        "g": np.array(list("stuv"))[g],
        "rare": rare,
    }


def some_rows(data, rows):
    return {name: np.asarray(values)[rows] for name, values in data.items()}
