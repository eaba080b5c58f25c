"""The earlier measures that the paper compares with its own: CDE, ETT and QII."""

from collections.abc import Mapping, Sequence
from itertools import count, islice, product
from math import fsum, prod
from typing import TYPE_CHECKING, Any

from exactscm._core import literal, quote
from exactscm.errors import Error, ModelError, QueryError, TooLarge
from exactscm.explanation.question import Question
from exactscm.values import Number, Value, as_value, brief, suggestion

if TYPE_CHECKING:
    import pandas as pd

MAX_SETTINGS = 1 << 22
"""The most settings of Y's other parents that `cde()` and `qii()` go through."""


def cde(q: Question, setting: object) -> Number:
    """Def. 11: E[y(x1, z, w)] - E[y(x0, z, w)]."""
    held = _checked(q, setting)
    if q.outcome in held:
        raise QueryError(f"{q.outcome} is the outcome: leave it out of the setting")
    y0, y1 = (q.y_where({q.x: q.group(g), **held}) for g in (0, 1))
    return q.mean(f"{y1} - {y0}")


def ett(q: Question, setting: object) -> Number:
    """Def. 8: E[y(x1) | x0, z, w] - E[y | x0, z, w]."""
    seen = [f"{quote(name)} == {value}" for name, value in _checked(q, setting).items()]
    effect = f"{q.y_where({q.x: q.group(1)})} - {q.y_where({})}"
    return q.mean(effect, " and ".join([q.in_group(0), *seen]))


def cde_table(q: Question) -> "pd.DataFrame":
    """The CDE at every setting of Y's other parents."""
    import pandas as pd

    from exactscm.base.frames import level

    effects = _all_cdes(q)
    levels = [level(q.model.states(name), name) for name in q.other_parents]
    index: Any = levels[0] if levels else None
    if len(levels) > 1:
        index = pd.MultiIndex.from_product(levels)
    return pd.DataFrame({"CDE": effects}, index=index)


def qii(q: Question) -> Number:
    """Def. 12: E[y] - sum of P(x) P(z, w) E[y(x, z, w)]. Only Y's parents matter."""
    total: Any = sum if q.exact else fsum
    [(xs, x_codes)], p_x = q.joint([quote(q.x)])
    values = [xs[code] for code in x_codes]
    means, p_others = _means_where_seen(q, values)
    weights = (p * other for p, other in product(p_x, p_others))
    drawn = total(weight * mean for weight, mean in zip(weights, means, strict=True))
    return q.mean(q.y) - drawn  # type: ignore[no-any-return]


def at_a_glance(
    q: Question, seconds: float
) -> tuple[dict[str, Number], list[tuple[str, str]]]:
    """QII and the range of the CDE where they are cheap, and notes on the rest."""
    try:
        settings = prod(len(q.model.states(name)) for name in [q.x, *q.other_parents])
    except TooLarge:  # One is a sum with too many values to list.
        settings = MAX_SETTINGS + 1
    if settings > MAX_SETTINGS or q.seconds_by_cell(settings) > seconds:
        return {}, [
            ("Not shown", "CDE and QII, which take longer: see cde() and qii()")
        ]
    found: dict[str, Number] = {}
    notes = []
    try:
        effects = _all_cdes(q)
        low, high = min(effects), max(effects)
        found |= {"CDE": low} if low == high else {"CDE, least": low, "CDE, most": high}
    except Error as refusal:
        notes.append(("No CDE", str(refusal).splitlines()[0]))
    try:
        found["QII"] = qii(q)
    except Error as refusal:
        notes.append(("No QII", str(refusal).splitlines()[0]))
    return found, notes


def _all_cdes(q: Question) -> list[Number]:
    means = _means_on_grid(q, [q.x0, q.x1], [*map(q.model.states, q.other_parents)])
    half = len(means) // 2
    return [y1 - y0 for y0, y1 in zip(means[:half], means[half:], strict=True)]


def _is_confounded(q: Question) -> bool:
    """Whether Y shares an exogenous variable with its other parents."""
    hidden = q.model.exogenous.keys() & q.model.parents(q.outcome)
    return bool(hidden and hidden & q.model.ancestors(*q.other_parents))


def _means_where_seen(q: Question, xs: list[Value]) -> tuple[Sequence[Number], Any]:
    """E[y(x, z, w)] for each x and each (z, w) that occurs, and P(z, w)."""
    if not _is_confounded(q):
        # Y's noise is independent of (z, w), so holding those averages over P(z, w).
        [x] = _switch_names(q, 1)
        world = {q.x: x} | {name: quote(name) for name in q.other_parents}
        return _means_over(q, world, {x: xs}), [1]
    import numpy as np

    columns, masses = q.joint([quote(name) for name in q.other_parents])
    domains = [values for values, _ in columns]
    try:
        grid = np.array(_means_on_grid(q, xs, domains)).reshape(len(xs), -1)
        shape = [len(domain) for domain in domains]
        places = 0
        for size, (_, codes) in zip(shape, columns, strict=True):
            places = places * size + codes.astype(np.intp)
        return grid[:, places].ravel().tolist(), masses
    except (ModelError, QueryError, TooLarge):
        # The grid is too large, or Y is undefined at a setting that never occurs.
        _check_size(q, len(masses))
    x, row = _switch_names(q, 2)
    world = {q.x: x}
    for name, (values, codes) in zip(q.other_parents, columns, strict=True):
        texts = [literal(value) for value in values]
        world[name] = f"[{', '.join(texts[code] for code in codes)}][{row}]"
    return _means_over(q, world, {x: xs, row: list(range(len(masses)))}), masses


def _means_on_grid(
    q: Question, xs: list[Value], domains: list[list[Value]]
) -> list[Number]:
    _check_size(q, prod(map(len, domains)))
    switches = _switch_names(q, 1 + len(domains))
    world = dict(zip([q.x, *q.other_parents], switches, strict=True))
    return _means_over(q, world, dict(zip(switches, [xs, *domains], strict=True)))


def _means_over(
    q: Question, world: dict[str, str], switches: dict[str, Any]
) -> list[Number]:
    model = q.model
    return model.answer("means", q.options, q.y_where(world), switches, None)


def _switch_names(q: Question, number: int) -> list[str]:
    taken = {*q.model.endogenous, *q.model.exogenous, *q.model.parameters}
    names = (f"setting{i}" for i in count())
    return list(islice((name for name in names if name not in taken), number))


def _check_size(q: Question, settings: int) -> None:
    if settings > MAX_SETTINGS:
        raise TooLarge(
            f"the {len(q.other_parents)} other parents of {q.outcome} have at least "
            f"2^{settings.bit_length() - 1} settings, and the limit is "
            f"{MAX_SETTINGS:,}; cde(setting) gives the effect at any one of them"
        )


def _checked(q: Question, setting: object) -> dict[str, str]:
    """A setting's values as text."""
    if not isinstance(setting, Mapping):
        raise QueryError(
            f'a setting is a dict such as {{"Z": 0}}, not {brief(setting)}'
        )
    found = {}
    for key, given in setting.items():
        name = q.model.unquoted(key) if isinstance(key, str) else key
        if name not in q.model.endogenous:
            hint = suggestion(name, q.model.endogenous)
            raise QueryError(f"there is no endogenous variable {brief(name)}: {hint}")
        if name == q.x:
            raise QueryError(
                f"{name} is x, which is compared: leave it out of the setting"
            )
        if (value := as_value(given)) is None:
            raise QueryError(f"{name} must be one number or string, not {brief(given)}")
        if name in found:
            raise QueryError(f"{name} stands twice in the setting")
        found[name] = literal(value)
    return found
