import exactscm as xs
import pytest


@pytest.fixture(scope="session")
def hahn():
    equations = {
        "Z": "bernoulli(0.5)",
        "X": "bernoulli(0.2 + b*Z)",
        "Y": "bernoulli(0.1 + 0.3*X + 0.2*Z + 0.2*X*Z)",
    }
    return xs.SCM(endogenous=equations, parameters={"b": 0.6})
