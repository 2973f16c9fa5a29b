"""This module fits logistic regression, for a response that is yes or no."""

from __future__ import annotations

from collections.abc import Sequence

from mlrlang.design.design import Design
from mlrlang.digits import datum, significant
from mlrlang.estimators import family
from mlrlang.estimators.glm import Glm, ResponseTally, bad_response, constant_response
from mlrlang.result import Note
from mlrlang.stats import likelihoods
from mlrlang.syntax import quote_text
from mlrlang.wording import listed


class LogisticRegression(Glm):
    """This estimator fits `method=logistic`."""

    family = family.BINOMIAL
    likelihood = likelihoods.BINOMIAL

    def check(self, design: Design, response: ResponseTally) -> Sequence[Note]:
        """Require a response of two levels, of 0 and 1, or of shares of as many trials as the weights."""
        outcomes, name = design.spec.outcomes, design.spec.formula.response
        if len(outcomes) > 2:
            message = (
                f"method=logistic needs two outcomes, and {name} has {len(outcomes):,}: {listed(outcomes, 4)}"
            )
            hint = f"to model one against the rest, put I({name} == {quote_text(outcomes[-1])}) left of the ~"
            raise bad_response(design, message, hint)
        if response.lowest < 0 or response.highest > 1:
            low, high = datum(response.lowest), datum(response.highest)
            message = f"method=logistic needs a response of 0 or 1, and {name} runs from {low} to {high}"
            mean = significant(response.total / response.weight, commas=False)
            hint = f"say what counts as yes, as in I({name} > {mean}); for counts, use method=poisson"
            raise bad_response(design, message, hint)
        if response.highest == 0 or response.lowest == 1:
            only = quote_text(outcomes[0]) if outcomes else datum(response.lowest)
            raise constant_response(design, f"of the one class {only}")
        if response.whole or design.weights:
            return []
        message = (
            f"{name} holds shares, and each counts as one trial, so the usual errors tend to be too large."
        )
        return [Note("shares", message, "give the numbers of trials as weights=, or add se=HC0")]


ESTIMATOR = LogisticRegression()
