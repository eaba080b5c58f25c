"""The result of a cross-check: bias, coverage and a verdict for each key and size."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from exactscm.render.result import Result
from exactscm.render.summary import Grid, Summary
from exactscm.study.verdicts import FALSE_ALARM, GROSS_COVERAGE, Answer, Row, judge

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Crosscheck(Result):
    """How an estimator did. `ok` says that every key it answers passed, at any size."""

    def __init__(
        self,
        truth: Mapping[str, float],
        answers: Mapping[tuple[int, str], Sequence[Answer]],
        repeats: int,
        level: float,
        deviation: float,
    ) -> None:
        """`deviation` is the standard deviation of the outcome."""
        self.repeats, self.level = repeats, level
        self.sizes = list(dict.fromkeys(size for size, _ in answers))
        tests = sum(1 + (each[0].low is not None) for each in answers.values() if each)
        risk = FALSE_ALARM / tests
        answered = {key for (_, key), each in answers.items() if each}
        self._rows = {
            (n, key): judge(truth[key], each, repeats, level, risk, deviation, n)
            if key in answered
            else Row(truth[key])
            for (n, key), each in answers.items()
        }
        verdicts = {row.verdict for row in self._rows.values()} - {"refused"}
        self.ok = verdicts == {"ok"}
        self._failed = not verdicts <= {"ok", "inconclusive"}

    def __bool__(self) -> bool:
        return self.ok

    def to_frame(self) -> pd.DataFrame:
        """A row for each key, or with several sizes for each size and key."""
        index = pd.MultiIndex.from_tuples(self._rows, names=["n", "measure"])
        frame = pd.DataFrame(list(self._rows.values()), index=index)
        return frame if len(self.sizes) > 1 else frame.droplevel("n")

    def plot(self) -> "Figure":
        """Draw bias and coverage by key, and with several sizes how the error falls."""
        from exactscm.study.verdict_chart import draw

        return draw(self._rows, self.sizes, self.level)

    def picture(self) -> "Figure":
        from exactscm.study.verdict_chart import draw

        return draw(self._rows, self.sizes, self.level, detached=True)

    def to_dict(self) -> dict[str, Any]:
        rows = [
            {"n": n, "measure": key, **row._asdict()}
            for (n, key), row in self._rows.items()
        ]
        settings = {"repeats": self.repeats, "level": self.level}
        return {"ok": self.ok, **settings, "rows": rows}

    def summary(self) -> Summary:
        def number(value: float, style: str) -> str:
            return "" if value != value else format(value, style)

        grids = [
            Grid(
                [f"n = {n:,}", *Row._fields],
                [
                    [
                        key,
                        number(row.truth, "+z.4f"),
                        number(row.bias, "+z.4f"),
                        number(row.rmse, ".4f"),
                        number(row.coverage, ".1%"),
                        str(row.answered),
                        row.verdict,
                    ]
                    for (size, key), row in self._rows.items()
                    if size == n
                ],
                "<>>>>><",
            )
            for n in self.sizes
        ]
        title = f"Cross-check on {self.repeats:,} samples"
        if self.ok or self._failed:
            return Summary(f"{title}: {'ok' if self.ok else 'FAILED'}", grids)
        why = (
            "A pass needs answers on most samples, and enough of them to rule out a "
            "bias of one standard deviation and a coverage of "
            f"{GROSS_COVERAGE * self.level:.0%}."
        )
        return Summary(f"{title}: inconclusive", grids, [("Inconclusive", why)])
