"""What can be verified of estimates: that they add up."""

from math import isnan, nan
from sys import float_info

from exactscm.explanation.verification import Check, Verification, identity_residuals
from exactscm.report.report import Report


class Identities(Verification):
    def verdict(self) -> tuple[str, str]:
        if self.ok is not None:
            return super().verdict()
        return "Unverified", "the estimates add up, as they would even if biased"


def check_identities(report: Report[float], unit: float) -> Verification:
    """Those of Eqs. 6 to 10 whose measures all stand. `unit` is the outcome's range."""
    found = identity_residuals({**dict.fromkeys(report.refused, nan), **report})
    checks = tuple(Check(name, gap, False) for name, gap in found if not isnan(gap))
    if not checks:
        raise next(iter(report.refused.values())).with_traceback(None)
    tolerance = 64 * float_info.epsilon * max([unit, *map(abs, report.values())])
    return Identities(checks, tolerance, {"a second route": "there is no model"})
