"""Synthetic problems, and their answers by trying every subset."""

from functools import partial
from itertools import combinations

import numpy as np

from mlrlang.stats.subsets import RankPenalty, best_subsets

breadth_first = partial(best_subsets, compile_from=10_000)
depth_first = partial(best_subsets, compile_from=0)


def singles(count):
    return [[column] for column in range(count)]


def centred(x, y):
    data = np.column_stack([x, y])
    return data - data.mean(axis=0)


def regression(seed, terms, rows=200, correlation=0.5):
    random = np.random.default_rng(seed)
    lags = np.abs(np.subtract.outer(np.arange(terms), np.arange(terms)))
    x = random.standard_normal((rows, terms)) @ np.linalg.cholesky(correlation**lags).T
    slopes = random.uniform(0.1, 1, terms) * (random.random(terms) < 0.25)
    return x, x @ slopes + 2 * random.standard_normal(rows)


def criterion(name, rows, columns, mse=1.0):
    k = np.arange(columns + 1) + 1.0
    scale = {
        "aic": np.exp(2 * k / rows),
        "bic": np.exp(np.log(rows) * k / rows),
        "adjr2": 1 / np.maximum(rows - k, 1),
        "cp": np.ones_like(k),
    }[name]
    return RankPenalty(np.where(k < rows, scale, np.inf), 2 * k * mse * (name == "cp"))


def mixed(seed, terms, rows, awkward=True):
    """Numbers, factors and interactions; if awkward, also copies, sums, constants and exact fits."""
    random = np.random.default_rng(seed)
    blocks, requires = [], []
    kinds = ["number"] * 4 + ["factor", "interaction"] * 2 + ["copy", "sum", "constant", "level"] * awkward
    for term in range(terms):
        kind = random.choice(kinds if term > 1 else ["number", "factor"])
        a, b = random.choice(term, 2, replace=False) if term > 1 else (0, 0)
        if kind == "interaction" and blocks[a].shape[1] * blocks[b].shape[1] > 12:
            kind = "number"
        if kind == "number":
            block = random.standard_normal((rows, 1)) + (0.7 * blocks[a][:, :1] if term else 0)
        elif kind == "factor":
            levels = random.integers(2, 5)
            block = np.eye(levels)[random.integers(levels, size=rows)]
        elif kind == "interaction":
            block = (blocks[a][:, :, None] * blocks[b][:, None, :]).reshape(rows, -1)
        elif kind == "copy":
            block = 3 * blocks[a]
        elif kind == "sum":
            block = blocks[a][:, :1] - blocks[b][:, :1]
        elif kind == "level":
            block = np.column_stack([blocks[a][:, 0], random.standard_normal(rows)])
        else:
            block = np.full((rows, 1), 0.1)
        blocks.append(block)
        requires.append({int(a), int(b)} if kind == "interaction" else set())
    x = np.hstack(blocks)
    y = x @ (random.standard_normal(x.shape[1]) * (random.random(x.shape[1]) < 0.3))
    if not awkward or random.random() < 0.85:
        y = y + random.standard_normal(rows)
    ends = np.cumsum([block.shape[1] for block in blocks])
    columns = [list(range(end - block.shape[1], end)) for end, block in zip(ends, blocks, strict=True)]
    noise = 1e-13 * np.linalg.norm(np.column_stack([x, y]), axis=0)
    return centred(x, y), columns, requires, noise


def svd_fit(data, columns):
    left, singular, _ = np.linalg.svd(data[:, columns], full_matrices=False)
    basis = left[:, singular > 1e-9]
    residual = data[:, -1] - basis @ (basis.T @ data[:, -1])
    return float(residual @ residual), basis.shape[1]


def every_subset(data, columns, requires=None, keep=(), largest=None, recode=None):
    """(terms, sse, rank) of all that are allowed, by size and then by terms."""
    fits = []
    for size in range((len(columns) if largest is None else largest) + 1):
        for terms in combinations(range(len(columns)), size):
            if set(keep) <= set(terms) and all(
                not requires or requires[term] <= set(terms) for term in terms
            ):
                chosen = recode(terms) if recode else [column for term in terms for column in columns[term]]
                fits.append((terms, *svd_fit(data, chosen)))
    return fits


def first_few(fits, value, count):
    """The `count` fits of least value, taking the earlier among those equal to rounding error."""
    fits, chosen = list(fits), []
    while fits and len(chosen) < count:
        least = min(map(value, fits))
        chosen.append(next(fit for fit in fits if value(fit) <= least * (1 + 1e-10) + 1e-18))
        fits.remove(chosen[-1])
    return chosen


def ill_conditioned(seed, terms, weak, condition):
    """The response leans on every direction alike, the `weak` ones too."""
    random = np.random.default_rng(seed)
    left = np.linalg.qr(random.standard_normal((terms + 5, terms + 1)))[0]
    right = np.linalg.qr(random.standard_normal((terms, terms)))[0]
    singular = np.append(np.ones(terms - weak), np.geomspace(1, 1 / condition, weak + 1)[1:])
    return np.column_stack([left[:, :-1] * singular @ right, left @ random.standard_normal(terms + 1)])
