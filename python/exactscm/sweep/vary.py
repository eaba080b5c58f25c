"""`SCM.vary`: an entry of a table becomes a parameter."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import TypeVar

from exactscm._core import names_in, quote
from exactscm.arguments import text
from exactscm.base import variables
from exactscm.base.model import Model
from exactscm.errors import QueryError
from exactscm.notation import fresh_names
from exactscm.table import Table
from exactscm.values import Value, as_value, brief, exact, find_state, listing

M = TypeVar("M", bound=Model)


def vary(model: M, name: str, variable: str, state: object, given: object) -> M:
    """See `SCM.vary`."""
    name = text("the parameter's name", name)
    if name in (*model.endogenous, *model.exogenous, *model.parameters):
        raise QueryError(f"the model already has {name}: choose another name")
    variable = variables.variable(model, "variable", variable, hidden=True)
    table = model.definition(variable)
    if isinstance(table, str):
        raise QueryError(
            f"{variable} is not a table: write a parameter into its equation instead"
        )
    parents, states, rows = table
    keys = [key for key, _ in rows]
    place = keys.index(key := _key(variable, parents, keys, given))
    column = states.index(_state(variable, state, states))
    where = f"{variable}'s row for ({listing(key)})" if key else f"{variable}'s table"
    row, value = _freed(rows[place][1], column, name, model.parameters, where)
    rows[place] = key, row
    varied = Table.from_definition(table, model.core.is_ordered(variable))
    return model.changed({variable: varied}, {name: value})


def _key(
    variable: str, parents: list[str], keys: list[tuple[Value, ...]], given: object
) -> tuple[Value, ...]:
    """The row that `given` names."""
    given = {} if given is None else given
    if not isinstance(given, Mapping) or set(given) != set(parents):
        wanted = f"a dict with a value for each of {listing(parents)}"
        raise QueryError(
            f"given names a row of {variable}'s table, so it must be "
            f"{wanted if parents else 'left out'}, not {brief(given)}"
        )
    key = tuple(
        _state(parent, given[parent], list(dict.fromkeys(key[k] for key in keys)))
        for k, parent in enumerate(parents)
    )
    if key not in keys:
        raise QueryError(f"{variable}'s table has no row for ({listing(key)})")
    return key


def _state(variable: str, given: object, states: Sequence[Value]) -> Value:
    value = as_value(given)
    if value is None or (found := find_state(value, states)) is None:
        raise QueryError(
            f"{variable} has no state {brief(given)}: its states are {listing(states)}"
        )
    return found


def _freed(
    row: list[Value],
    column: int,
    name: str,
    parameters: Mapping[str, Value],
    where: str,
) -> tuple[list[Value], Fraction]:
    """The row with one entry named and the others sharing the rest, and its value.

    Entries that earlier calls made parameters stay as they are.
    """
    spelled = {quote(parameter): value for parameter, value in parameters.items()}
    held = {k: str(entry) for k, entry in enumerate(row) if entry in spelled}
    if column in held:
        raise QueryError(
            f"that entry of {where} is already the parameter {row[column]}"
        )
    shares = _shares(row, held)
    if not shares:
        raise QueryError(
            f"{where} has formulas of its own: sweep their parameters, or `replace` it"
        )
    left = 1 - sum(exact(spelled[entry]) for entry in held.values())
    value = left * shares[column] / sum(shares.values())
    del shares[column]
    if not shares:
        raise QueryError(f"{where} has no other entry to make up the rest")
    if not any(shares.values()):
        shares = dict.fromkeys(shares, Fraction(1))
    held = dict(sorted({**held, column: quote(name)}.items()))
    total = sum(shares.values())
    scaled = {k: f"{s / total}{_times_rest(held)}" for k, s in shares.items() if s}
    return [(held | scaled).get(k, 0) for k in range(len(row))], value


def _shares(row: list[Value], held: Mapping[int, str]) -> dict[int, Fraction]:
    """The other entries' parts of what the `held` leave, if those are fixed."""
    rest = {k: entry for k, entry in enumerate(row) if k not in held}
    # With those parameters at 0, an entry that `vary` wrote is its part.
    zeros = dict.fromkeys((names_in(entry)[0] for entry in held.values()), 0)
    probe = Model(None, {fresh_names(1, zeros)[0]: 0}, zeros)
    try:
        shares = {
            k: exact(probe.mean(e, exact=True) if isinstance(e, str) else e)
            for k, e in rest.items()
        }
    except QueryError:
        return {}
    written = {k: f"{s}{_times_rest(held)}" if s else 0 for k, s in shares.items()}
    return shares if not held or written == rest else {}


def _times_rest(held: Mapping[int, str]) -> str:
    return f" * ({' - '.join(['1', *held.values()])})"
