"""A sweep's result: a numpy array that knows its points."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from exactscm.errors import QueryError, WithinMemory
from exactscm.sweep.points import Points

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class SweepArray(WithinMemory, np.ndarray[Any, np.dtype[Any]]):
    """One number at each point of a sweep, with an axis for each parameter of a grid.

    Arithmetic with numbers, and with arrays over the same points, keeps the points.
    Any other array that is made from this one has none.
    """

    _points: Points | None = None
    name = "value"
    """Its column in `to_frame`."""
    _title = ""

    @classmethod
    def of(cls, values: Any, points: Points, name: str = name, title: str = "") -> Self:
        """A view of `values`, labelled."""
        array: Self = np.asarray(values).reshape(points.shape).view(cls)
        array._points, array.name, array._title = points, name, title
        return array

    @property
    def points(self) -> Points:
        if self._points is None or self._points.shape != self.shape:
            raise QueryError(
                "this array was copied or rearranged, and no longer knows its points: "
                "call to_xarray() or to_frame() first, which keep their labels"
            )
        return self._points

    @property
    def impossible(self) -> int:
        """The number of points at which the evidence is impossible. They hold NaN."""
        return int(np.count_nonzero(np.isnan(self)))

    def to_frame(self) -> "pd.DataFrame":
        """A row for each point: the parameters, then the value."""
        from exactscm.sweep.export import to_frame

        return to_frame(self.points, {self.name: self})

    def to_xarray(self) -> "xr.DataArray":
        """The same memory, with the parameters as coordinates."""
        from exactscm.sweep.export import to_xarray

        [array] = to_xarray(self.points, {self.name: self}).values()
        return array

    def plot(self, ax: "Axes | None" = None) -> "Figure":
        """Draw a line for one parameter, or a heat map for two."""
        from exactscm.sweep.charts import draw

        return draw(self.points, {self.name: self}, self._title, ax)

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any
    ) -> Any:
        points = self._points
        keeps = (
            points is not None
            and (method, ufunc.signature, ufunc.nout) == ("__call__", None, 1)
            and all(_fits(each, points) for each in inputs)
        )
        targets = options.get("out", ())
        if targets:
            options["out"] = tuple(map(_plain, targets))
        if "where" in options:
            options["where"] = _plain(options["where"])
        result = getattr(ufunc, method)(*map(_plain, inputs), **options)
        for target in targets:
            if isinstance(target, SweepArray):
                target._unlabel(points if keeps else None)  # noqa: SLF001
        if len(targets) == 1:
            return targets[0]
        if points is not None and keeps and np.shape(result) == points.shape:
            return SweepArray.of(result, points)
        return result

    def __getitem__(self, key: Any) -> Any:
        return _plain(self)[key]

    def sort(self, *arguments: Any, **options: Any) -> None:
        self._unlabel(None)
        _plain(self).sort(*arguments, **options)

    def partition(self, *arguments: Any, **options: Any) -> None:
        self._unlabel(None)
        _plain(self).partition(*arguments, **options)

    def _unlabel(self, points: Points | None) -> None:
        self._points, self.name, self._title = points, SweepArray.name, ""

    def __reduce__(self) -> Any:
        if self._points is None or self._points.shape != self.shape:
            return _plain(self).__reduce__()
        return SweepArray.of, (_plain(self), self._points, self.name, self._title)

    def __repr__(self) -> str:
        return repr(_plain(self))


def _plain(value: Any) -> Any:
    return value.view(np.ndarray) if isinstance(value, SweepArray) else value


def _fits(operand: Any, points: Points) -> bool:
    if isinstance(operand, SweepArray):
        return points.same_as(operand._points) and operand.shape == points.shape  # noqa: SLF001
    return np.ndim(operand) == 0
