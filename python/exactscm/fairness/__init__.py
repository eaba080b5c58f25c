"""Exact questions about a predictor inside a model: audits, recourse and shifts."""

from exactscm.fairness.actions import Action, recourse
from exactscm.fairness.api import audit
from exactscm.fairness.paths import path_term
from exactscm.fairness.result import Audit
from exactscm.fairness.shift import shift_effect
from exactscm.fairness.summary import Worst

__all__ = ["Action", "Audit", "Worst", "audit", "path_term", "recourse", "shift_effect"]
