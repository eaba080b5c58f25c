"""Run an estimator on samples of a model, and hold it against the exact answers."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, Unpack

import pandas as pd

from exactscm.arguments import LEVEL, checked_count, checked_level, checked_seed
from exactscm.base.options import Options
from exactscm.errors import DataError, Error, NotIdentified, QueryError, within_memory
from exactscm.estimation.result import Estimate
from exactscm.explanation import explain
from exactscm.measures import KEYS
from exactscm.report.report import Report
from exactscm.sampling import child_seeds
from exactscm.scm import SCM
from exactscm.study.result import Crosscheck
from exactscm.study.verdicts import Answer
from exactscm.values import Value, brief, suggestion

MOST_REPEATS = 1_000_000


@within_memory
def crosscheck(
    model: SCM,
    estimator: Callable[[pd.DataFrame], Mapping[str, Any]],
    n: int | Sequence[int] = 5000,
    repeats: int = 200,
    seed: int = 0,
    *,
    x: str | None = None,
    x0: Value | None = None,
    x1: Value | None = None,
    y: str | None = None,
    w: Iterable[str] | None = None,
    experiment: bool = False,
    level: float = LEVEL,
    **options: Unpack[Options],
) -> Crosscheck:
    """Test an estimator's bias, and its intervals' coverage, against `xs.explain`.

    The estimator gets `repeats` samples of `n` rows, or of each size in `n`. It returns
    a report, or a mapping from keys to a value or to (value, low, high), an interval at
    `level`. With `experiment`, the samples come by counterfactual randomization.
    """
    if not callable(estimator):
        raise QueryError(
            f"the estimator is a function of a DataFrame, not {brief(estimator)}"
        )
    given: Any = list(n) if isinstance(n, Iterable) and not isinstance(n, str) else [n]
    sizes = sorted({checked_count("n", size, 2, 2**63 - 1) for size in given or [n]})
    repeats = checked_count("repeats", repeats, 2, MOST_REPEATS)
    seed, level = checked_seed(seed), checked_level(level)
    truth = explain(model, x, x0, x1, y, w, **options)
    drawing: dict[str, Any] = {k: v for k, v in options.items() if k != "exact"}
    if experiment:
        drawing |= {"randomize": truth.roles.x, "hold": truth.mediators}

    seeds = iter(child_seeds(seed, len(sizes) * repeats))
    answers: dict[tuple[int, str], list[Answer]] = {}
    refusals: dict[str, Error] = {}
    for size in sizes:
        for _ in range(repeats):
            df = model.sample(size, next(seeds), **drawing)
            try:
                returned = estimator(df)
            except (DataError, NotIdentified) as refusal:
                refusals.setdefault("", refusal)  # A sample may be too thin by chance.
                continue
            for key, answer in _answers(returned, level).items():
                answers.setdefault((size, key), []).append(answer)
            refusals = {**getattr(returned, "refused", {}), **refusals}
    if not answers:
        raise next(iter(refusals.values()), QueryError("the estimator returned no key"))

    mean = float(model.mean(truth.roles.y))
    variance = float(model.mean(f"(({truth.roles.y}\n) - ({mean!r})) ** 2"))
    keys = [k for k in KEYS if k in refusals or any((s, k) in answers for s in sizes)]
    table = {(s, key): answers.get((s, key), []) for s in sizes for key in keys}
    exact = {key: float(truth[key]) for key in keys}
    return Crosscheck(exact, table, repeats, level, variance**0.5)


def _answers(returned: object, level: float) -> dict[str, Answer]:
    if isinstance(returned, Estimate):
        return {
            k: Answer(v, *returned.interval(k, level=level))
            for k, v in returned.items()
        }
    if isinstance(returned, Report):
        intervals = returned.record().intervals
        return {k: _answer(k, (v, *intervals.get(k, ()))) for k, v in returned.items()}
    if not isinstance(returned, Mapping | pd.Series):
        raise QueryError(
            "the estimator must return a report, or a mapping such as "
            f'{{"TV": (value, low, high)}}, not {brief(returned)}'
        )
    for key, _ in returned.items():
        if key not in KEYS:
            hint = suggestion(key, KEYS)
            raise QueryError(
                f"the estimator returned the unknown key {brief(key)}: {hint}"
            )
    return {str(key): _answer(str(key), value) for key, value in returned.items()}


def _answer(key: str, given: Any) -> Answer:
    plain = given.tolist() if hasattr(given, "tolist") else given
    parts = plain if isinstance(plain, tuple | list) else [plain]
    if len(parts) not in (1, 3) or not all(isinstance(part, Real) for part in parts):
        raise QueryError(
            f"the estimator gave {brief(given)} for {key}: "
            "give a number, or (value, low, high)"
        )
    return Answer(*map(float, parts))
