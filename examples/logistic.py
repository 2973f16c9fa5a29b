"""Another tool built on mlrlang's formulas: logistic regression by Newton's method."""

import numpy as np
import pandas as pd

import mlrlang


class Logistic:
    def __init__(self, formula: str, data: object) -> None:
        design = mlrlang.design_matrix(formula, data)
        X, y = design.X.to_numpy(), np.asarray(design.y)
        slopes = np.zeros(X.shape[1])
        for _ in range(50):
            chance = 1 / (1 + np.exp(-X @ slopes))
            step = np.linalg.solve(X.T * (chance * (1 - chance)) @ X, X.T @ (y - chance))
            slopes += step
            if np.abs(step).max() < 1e-10:
                break
        else:
            raise ValueError("no convergence: the terms may separate the two outcomes")
        self.spec, self.coefficients = design.spec, pd.Series(slopes, design.X.columns)

    def chance(self, data: object) -> pd.Series:
        return 1 / (1 + np.exp(-self.spec.transform(data) @ self.coefficients))


if __name__ == "__main__":
    random = np.random.default_rng(0)  # A synthetic class of 200 students.
    students = pd.DataFrame(
        {"hours": random.uniform(0, 20, 200), "shift": random.choice(["day", "night"], 200)}
    )
    students["mark"] = 30 + 2 * students["hours"] + random.normal(0, 12, 200)
    model = Logistic("I(mark >= 50) ~ scale(hours) + shift", students)
    print(model.coefficients, model.chance({"hours": [5, 15], "shift": ["day", "night"]}), sep="\n\n")
