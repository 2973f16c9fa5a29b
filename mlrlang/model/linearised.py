"""This module builds the least-squares model that stands in for any other in checks and Wald tests."""

from __future__ import annotations

from dataclasses import replace

from mlrlang.errors import MlrError
from mlrlang.estimators.vcov import Vcov
from mlrlang.model.model import Model, Training


def linearised(model: Model, command: str, overdispersed: bool = False) -> Model:
    """Return the weighted regression of a model's working response, or its demeaned one.

    A test of further columns in it is the score test in the model itself. It keeps the model's options, so
    that advice can tell what it stands for, and it is never shown. If `overdispersed`, counts get the
    weights of a negative binomial. A least-squares model comes back as it is.
    """
    if model.method.is_least_squares:
        return model
    training = model.trained(command)
    if not (stand_in := model.fit.linearised(training.design, overdispersed)):
        message = f"the terms predict every row perfectly, which leaves nothing for {command}"
        raise MlrError("separation", message, "check that no term is made from the response, or use fewer")
    design, fit = stand_in
    if fit is model.fit:
        return model
    training = Training(training.lineage, design, training.candidates, fit.gram)
    linear = replace(model, estimator="ols", fit=fit, training=training)
    if fit.bread is model.fit.bread:  # The model's covariance, which is built on that bread, still holds.
        return linear
    vcov = Vcov(fit.own_covariance(), fit.residual_df, model.vcov.clusters if model.vcov else ())
    return replace(linear, vcov=vcov, n=design.rows.n_rows)
