"""Models and tables that the tests of sampling, estimates and studies share."""

import exactscm as xs
import numpy as np
import pandas as pd
import pytest

ROLES = {"x": "X", "x0": 0, "x1": 1, "y": "Y == 1"}


@pytest.fixture(scope="session")
def standard():
    """A standard model with three groups, and interactions throughout."""
    equations = {
        "Z": "uniform([0, 1, 2])",
        "X": "categorical({0: 0.5 - 0.1*Z, 1: 0.2 + 0.2*Z, 2: 0.3 - 0.1*Z})",
        "W": "bernoulli(0.3 + 0.3*(X == 1) + 0.1*Z)",
        "Y": "bernoulli(0.1 + 0.2*Z*(X == 1) + 0.3*W + 0.1*Z*(1 - W))",
    }
    return xs.SCM(endogenous=equations, roles=ROLES)


@pytest.fixture(scope="session")
def confounded():
    """U hides behind X, W and Y, yet every cell has both groups."""
    equations = {
        "Z": "bernoulli(0.5)",
        "X": "bernoulli(0.2 + 0.4*U + 0.1*Z)",
        "W": "bernoulli(0.2 + 0.3*X + 0.3*U)",
        "Y": "bernoulli(0.1 + 0.2*X*W + 0.1*W + 0.4*U + 0.1*Z)",
    }
    return xs.SCM({"U": "bernoulli(0.5)"}, equations, roles=ROLES)


@pytest.fixture(scope="session")
def population():
    """A model's distribution as whole counts, so that estimates from it are exact."""

    def counts(model, names=None):
        names = names or list(model.endogenous)
        masses = model.distribution(*names, exact=True)
        scale = int(np.lcm.reduce([mass.denominator for mass in masses]))
        return (masses * scale).astype(int).reset_index(name="count")

    return counts


@pytest.fixture
def people():
    random, n = np.random.default_rng(0), 2000
    age = random.normal(40, 10, n)
    female = random.logistic(size=n) < (40 - age) / 15
    hours = random.normal(40, 5, n) - 3 * female
    hired = random.logistic(size=n) < (age - 40) / 10 + (hours - 40) / 5
    columns = {
        "sex": np.where(female, "F", "M"),
        "age": age,
        "city": random.choice(["Oslo", "Rome", "None"], n),
        "hours": hours,
        "hired": np.where(hired, "yes", "no"),
    }
    return pd.DataFrame(columns)


@pytest.fixture
def hiring():
    """The roles of `people`."""
    return {
        "x": "sex",
        "x0": "M",
        "y": "hired == 'yes'",
        "z": ["age", "city"],
        "w": ["hours"],
    }
