"""Running the estimators on the samples, here or as the tasks of an executor."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

import numpy as np

from exactscm.base import progress
from exactscm.base.executor import ExecutorFailed, share_out
from exactscm.base.options import listener
from exactscm.errors import QueryError
from exactscm.scm import SCM
from exactscm.study.replies import Answer, Estimator, Reply, ask
from exactscm.study.samples import Samples, Tables

TASKS = 64
"""The fewest tasks into which an executor's study is cut, if it has the samples."""

ORDER_TRIALS = 16
"""The samples on which an estimator must show that it ignores the order of rows."""


@dataclass(frozen=True)
class Panel:
    """The estimators, and what they are asked for."""

    estimators: Mapping[str, Estimator]
    estimands: Mapping[str, str]
    level: float


class Trial(NamedTuple):
    """Each estimator's reply to one sample."""

    replies: list[Reply]
    probability: float | None = None


Trials = dict[int, Trial]
"""Those of a scenario that have finished, by the numbers of their samples."""


@dataclass(frozen=True)
class _Task:
    """Some samples of one block. Dask looks inside tuples, and leaves a class alone."""

    panel: Panel
    scenario: int
    samples: Samples
    numbers: range

    def trials(self) -> Iterator[tuple[int, Trial]]:
        panel, per_block = self.panel, self.samples.per_block
        block = self.samples.block(self.numbers.start // per_block)
        for number in self.numbers:
            place, is_first = number % per_block, not (self.scenario or number)
            replies = [
                ask(f, block.sample(place), panel.estimands, panel.level, is_first)
                for f in panel.estimators.values()
            ]
            chances = block.probabilities
            yield number, Trial(replies, None if chances is None else chances[place])


def run(
    model: SCM, panel: Panel, scenarios: Sequence[Samples], options: Mapping[str, Any]
) -> tuple[list[Trials], str | None]:
    """The trials of each scenario that finished, and the executor's failure, if any."""
    total = sum(samples.count for samples in scenarios)
    if options.get("executor") is None:
        finished = _here(_tasks(panel, scenarios, total), total, options)
    else:
        tasks = _tasks(panel, scenarios, max(total // TASKS, 1))
        finished = _shared(model, tasks, options)
    found: list[Trials] = [{} for _ in scenarios]
    breakdown = None
    try:
        with closing(finished):
            for scenario, number, trial in finished:
                found[scenario][number] = trial
    except (KeyboardInterrupt, ExecutorFailed) as stop:
        if not any(found):
            raise
        if isinstance(stop, ExecutorFailed):
            breakdown = str(stop)
    return [dict(sorted(trials.items())) for trials in found], breakdown


def _tasks(panel: Panel, scenarios: Sequence[Samples], most: int) -> list[_Task]:
    tasks = []
    for scenario, samples in enumerate(scenarios):
        for block in range(-(-samples.count // samples.per_block)):
            numbers = samples.numbers(block)
            size, parts = len(numbers), -(-len(numbers) // most)
            for k in range(parts):
                own = numbers[k * size // parts : (k + 1) * size // parts]
                tasks.append(_Task(panel, scenario, samples, own))
    # Random samples take turns, so that a study which is stopped has some of each
    # scenario. Tables are of use only when all of a scenario's are done.
    if not isinstance(scenarios[0], Tables):
        tasks.sort(key=lambda task: task.numbers.start)
    return tasks


_Finished = Generator[tuple[int, int, Trial], None, None]
"""A scenario's number, a sample's number, and the trial."""


def _here(tasks: list[_Task], total: int, options: Mapping[str, Any]) -> _Finished:
    with closing(progress.Run()) as bar:
        report, done = bar.in_place_of(listener(options.get("progress"))), 0
        for task in tasks:
            for number, trial in task.trials():
                yield task.scenario, number, trial
                done += 1
                if report is not None:
                    report(done / total)


def _shared(model: SCM, tasks: list[_Task], options: Mapping[str, Any]) -> _Finished:
    with closing(share_out(model, options, _perform, [(t,) for t in tasks])) as ended:
        for k, trials in ended:
            for number, trial in trials:
                yield tasks[k].scenario, number, trial


def _perform(_model: object, _options: object, task: _Task) -> list[tuple[int, Trial]]:
    return list(task.trials())


def raise_first_failure(panel: Panel, samples: Samples, trials: Trials) -> NoReturn:
    """Where nothing was answered, call again, to raise with the real traceback."""
    number, trial = next(iter(trials.items()))
    returned = next(iter(panel.estimators.values()))(samples.sample(number))
    for refusal in getattr(returned, "refused", {}).values():
        raise refusal
    reply = trial.replies[0]
    why = reply if isinstance(reply, str) else next(iter(reply.values()), None)
    raise QueryError(f"no sample got an answer: {why or 'it returned no estimand'}")


def require_symmetry(panel: Panel, tables: Tables) -> None:
    """Refuse an estimator for which one sample cannot stand for its table of counts."""
    random = np.random.default_rng(tables.seed)
    kinds, shape = len(tables.masses), (ORDER_TRIALS // 2, tables.n)
    # Where one row is most of the mass, a likely sample has hardly any order. So half
    # take all rows alike, and some of those run backwards, to differ at both ends.
    even = random.choice(kinds, shape)
    even[::2] = np.sort(even[::2])[:, ::-1]
    drawn = np.vstack([random.choice(kinds, shape, p=tables.masses), even])
    for name, estimator in panel.estimators.items():

        def numbers(places: Any, estimator: Estimator = estimator) -> Any:
            sample = tables.rows.take(places).reset_index(drop=True)
            reply = ask(estimator, sample, panel.estimands, panel.level)
            answers = (
                isinstance(reply, dict) and reply.get(k) for k in panel.estimands
            )
            return [a if isinstance(a, Answer) else [None] * 4 for a in answers]

        first, second = (
            np.array([numbers(places) for places in each], float)
            for each in (drawn, np.sort(drawn))
        )
        # Sums round otherwise in another order, and a solver stops at another step.
        finite = np.where(np.isfinite(first), first, 0)
        slack = 1e-6 * np.abs(finite - np.median(finite, axis=0)).max(axis=0) + 1e-14
        if not np.isclose(first, second, 1e-9, slack, equal_nan=True).all():
            raise QueryError(
                f"the estimator {name}".strip() + " gave two answers to the same rows "
                'in two orders, and repeats="all" needs one that ignores their order '
                "and draws nothing at random; give a number of repeats"
            )
