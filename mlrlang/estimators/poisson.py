"""This module fits Poisson regression, for counts and other responses that are never negative."""

from __future__ import annotations

from collections.abc import Sequence
from math import nan

import numpy as np

from mlrlang.design.design import Design
from mlrlang.digits import datum
from mlrlang.estimators import family
from mlrlang.estimators.glm import Glm, ResponseTally, bad_response, constant_response
from mlrlang.result import Note
from mlrlang.stats import likelihoods


class PoissonRegression(Glm):
    """This estimator fits `method=poisson`."""

    family = family.POISSON
    likelihood = likelihoods.POISSON

    def check(self, design: Design, response: ResponseTally) -> Sequence[Note]:
        """Require a response of 0 or more. It need not be whole, since only its mean is modelled."""
        name = design.spec.formula.response
        if response.lowest < 0:
            message = (
                f"method=poisson needs a response of 0 or more, and {name} falls to {datum(response.lowest)}"
            )
            hint = f"leave those rows out with where {name} >= 0, or use method=ols"
            raise bad_response(design, message, hint)
        if response.highest == 0:
            raise constant_response(design, "0")
        if response.whole:
            return []
        message = (
            f"{name} is not a count. The estimates and robust errors still hold, "
            "but the likelihood, AIC and BIC depend on its units."
        )
        return [Note("not-counts", message)]

    def excess(self, dispersion: float, response: ResponseTally) -> float:
        """Estimate the excess variance. A squared Pearson residual has the mean 1 + excess * mean."""
        if not response.whole:
            return nan
        return float(np.maximum(dispersion * response.n - response.weight, 0)) / response.total


ESTIMATOR = PoissonRegression()
