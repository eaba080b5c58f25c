"""Independent truth for the tests: slow, plain code that shares nothing with exactscm.

    spec = random_model(seed)              # keyword arguments, as for xs.SCM
    truth, model = Reference(**spec), build(spec)
    query = random_query(spec, seed)
    assert model.mean(*query, exact=True) == truth.mean(*query)

`interpreter` is exact and knows the whole language. `brute` is numpy, for the models
of 16 to 24 bits that `circuits` makes.
"""

from reference.generator import (
    PARAMETERS,
    Query,
    random_coupling,
    random_model,
    random_query,
    states,
)
from reference.interpreter import Fault, Impossible, Reference, Table, ThirdRow
from reference.product import METHODS, assert_agree, assert_same, build, cells, engines

__all__ = [
    "METHODS",
    "PARAMETERS",
    "Fault",
    "Impossible",
    "Query",
    "Reference",
    "Table",
    "ThirdRow",
    "assert_agree",
    "assert_same",
    "build",
    "cells",
    "engines",
    "random_coupling",
    "random_model",
    "random_query",
    "states",
]
