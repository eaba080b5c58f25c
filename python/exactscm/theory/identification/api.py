"""`xs.identify`."""

from collections.abc import Iterable, Mapping

from exactscm.arguments import Given, checked_seed, evidence, names_of, several, text
from exactscm.errors import QueryError, TooLarge, within_memory
from exactscm.graphs.graph import Graph, GraphLike
from exactscm.graphs.masks import Masks, mask_of
from exactscm.theory.family import States, read_states
from exactscm.theory.identification.derivation import Derivation
from exactscm.theory.identification.query import Query
from exactscm.theory.identification.result import Identification
from exactscm.values import brief, suggestion

MOST_VARIABLES = 2000


@within_memory
def identify(
    graph: GraphLike,
    query: str,
    *,
    given: Given = None,
    experiments: Iterable[Iterable[str]] = (),
    states: States = 2,
    seed: int = 0,
    check: bool = True,
) -> Identification:
    """Whether the data fix a query's mean in all the models of a graph, and how.

    The data are the observed distribution, which is positive, and that under each of
    the `experiments`: a list of variables that are set together, to any values.
    `states` is one count, or a dict of counts or of lists of values. A formula is
    checked in a random model, unless `check` is False. A "no" has two witnesses.

    >>> identify("Z -> X -> Y; Z -> Y", "Y(X=1)").formula
    'sum(P(Z == z) * E(Y, given=Z == z and X == 1) for z in Z)'
    >>> identify("X -> Y; X <-> Y", "Y(X=1)").identified
    False
    """
    diagram, seed = Graph(graph), checked_seed(seed)
    if len(names := diagram.order) > MOST_VARIABLES:
        raise TooLarge(f"identify takes graphs of up to {MOST_VARIABLES:,} variables")
    asked = Query(
        names, read_states(names, states), text("the query", query), evidence(given)
    )
    held = _read_experiments(experiments, asked.numbers)
    try:
        derivation = Derivation(Masks.of(diagram, names), asked, held)
        return Identification(diagram, derivation, seed, check)
    except RecursionError:
        raise TooLarge("the query or its formula is nested too deeply") from None


def _read_experiments(given: object, numbers: Mapping[str, int]) -> list[int]:
    """The variables that each sets. Those that set fewer come first."""
    listed, found = [] if given is None else several("experiments", given), []
    if len(listed) > 1 and all(isinstance(own, str) for own in listed):
        raise QueryError(
            f"experiments is a list of lists: write {brief([listed])} for one that "
            f"sets them all, or {brief([[name] for name in listed])} for one on each"
        )
    for experiment in listed:
        names = names_of("each experiment", experiment)
        for name in names:
            if name not in numbers:
                hint = suggestion(name, list(numbers))
                raise QueryError(
                    f"an experiment sets {brief(name)}, which the graph lacks: {hint}"
                )
        found.append(mask_of(numbers[name] for name in names))
    return sorted(dict.fromkeys(filter(None, found)), key=int.bit_count)
