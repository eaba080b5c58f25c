"""A formula as a function of the observed distribution alone.

A term that reads another world, or a hidden variable, is replaced by the formula that
identifies it in the model's graph.
"""

from collections.abc import Collection
from math import prod
from typing import NamedTuple

from exactscm._core import names_in
from exactscm.errors import NotIdentified, TooLarge
from exactscm.formulas.formula import Formula, Step, Term
from exactscm.graphs.graph import Graph
from exactscm.graphs.masks import Masks
from exactscm.scm import SCM
from exactscm.theory.identification.derivation import Derivation
from exactscm.theory.identification.query import Query
from exactscm.theory.identification.writing import Text


class Functional(NamedTuple):
    """Steps as in a `Formula`, over terms that read only what a sample shows."""

    terms: list[Term]
    steps: list[Step]
    identified: dict[str, str]
    """Each term that was replaced, and its formula."""


class Observer:
    """A model as its samples show it. Their variables may have `most` joint states."""

    def __init__(self, model: SCM, hidden: Collection[str], most: int) -> None:
        self.model, self._most = model, most
        self._seen = set(model.endogenous) - set(hidden)
        self._formulas: dict[Term, Formula] = {}

    def functional(self, formula: Formula) -> Functional:
        terms: dict[Term, int] = {}
        steps: list[Step] = []
        identified: dict[str, str] = {}

        def splice(formula: Formula) -> int:
            def copy(step: Step, operands: list[int]) -> int:
                if step.name == "Term":
                    term = formula.terms[int(step.leaf or 0)]
                    if not self._is_seen(term):
                        inner = self._identify(term)
                        identified[str(term)] = inner.text
                        return splice(inner)
                    step = step._replace(leaf=terms.setdefault(term, len(terms)))
                steps.append(step._replace(operands=operands))
                return len(steps) - 1

            return formula.fold(copy)[-1]

        splice(formula)
        self._check_size({name for term in terms for name in self._variables(term)})
        return Functional(list(terms), steps, identified)

    def _variables(self, term: Term) -> set[str]:
        names = {name for text in term.texts if text for name in names_in(text)}
        return {name for name in names if name not in self.model.parameters}

    def _is_seen(self, term: Term) -> bool:
        outlines = (self.model.core.outline(text)[0] for text in term.texts if text)
        kinds = {kind for outline in outlines for kind, *_ in outline}
        is_factual = not term.draws and "World" not in kinds
        return is_factual and self._variables(term) <= self._seen

    def _check_size(self, names: Collection[str]) -> None:
        if prod(len(self.model.states(name)) for name in names) > self._most:
            raise TooLarge(
                f"the variables that the formula needs have over {self._most:,} joint "
                "states"
            )

    def _identify(self, term: Term) -> Formula:
        if term in self._formulas:
            return self._formulas[term]
        model, named = self.model, self._variables(term)
        if term.draws or not named <= self._seen:
            raise NotIdentified(
                f"{term} reads a draw or a variable that the samples do not show"
            )
        # What is no ancestor has no part in identifying a term.
        ancestors = named | model.ancestors(*named)
        self._check_size(kept := ancestors & self._seen)
        arrows = model.graph.to_networkx()
        for name in set(model.endogenous) - kept:
            arrows.nodes[name]["latent"] = True
        graph = Graph(arrows)
        states = [model.states(name) for name in graph.order]
        query = Query(graph.order, states, *term.texts)
        # Not `xs.identify`, which would go on to search for witnesses.
        derivation = Derivation(Masks.of(graph, graph.order), query, [])
        if not derivation.has_formula:
            raise NotIdentified(
                f"the model's graph gives {term} no formula of the observed "
                "distribution"
            )
        self._formulas[term] = Formula(model, Text(query, [0])(derivation.formula()))
        return self._formulas[term]
