"""How a predictor answers a shift in latent variables."""

from collections.abc import Mapping
from typing import Unpack

from exactscm._core import literal, quote
from exactscm.base.options import Options
from exactscm.base.variables import plain, variable
from exactscm.errors import QueryError, within_memory
from exactscm.fairness.arguments import checked_model
from exactscm.notation import counterfactual
from exactscm.scm import SCM
from exactscm.values import Number, Value, brief


@within_memory
def shift_effect(
    model: SCM,
    shift: Mapping[str, Value],
    prediction: str = "D",
    given: str | None = None,
    **options: Unpack[Options],
) -> Number:
    """E[f(G(z + d)) - f(G(z))]: the mean change in a prediction when latents shift.

    `shift={"U": 1}` asks for the mean of `D(U=U + 1) - D`.
    """
    model = checked_model(model)
    prediction = variable(model, "prediction", prediction)
    if not isinstance(shift, Mapping) or not shift:
        raise QueryError(f'shift must be a dict such as {{"U": 1}}, not {brief(shift)}')
    settings = {}
    for key, given_step in shift.items():
        name = variable(model, "each key of shift", key, hidden=True)
        step = plain(f"the shift in {name}", given_step)
        if any(isinstance(value, str) for value in [step, *model.states(name)]):
            raise QueryError(f"{name} and its shift must be numbers, not strings")
        settings[name] = f"{quote(name)} + {literal(step)}"
    change = f"{counterfactual(prediction, settings)} - {quote(prediction)}"
    return model.mean(change, given, **options)
