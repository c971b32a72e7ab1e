"""The questions that a fitted estimator answers, and `sureline.compare`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any

from sureline.arrays import Matrix
from sureline.errors import SurelineError
from sureline.estimators.warning import warn_of
from sureline.model import Model
from sureline.model.groups import covariance

if TYPE_CHECKING:
    import polars as pl

    from sureline.assess.effects import Estimates
    from sureline.present.comparison import Comparison


class Questions:
    if TYPE_CHECKING:

        def _fitted(self) -> Model: ...
        def _threads(self) -> int: ...

    def effects(self, data: Any, *, level: float = 0.95, sample_weight: Any = None) -> "pl.DataFrame":
        """The average change in the mean or probability: per unit of a number, or from the reference to each level.

        `data` is a table or a path. Its rows are averaged over, with the fit's weights if it has their column.

        >>> import sureline
        >>> model = sureline.fit("body_mass_g ~ species * sex", "examples/penguins.csv")
        >>> model.effects("examples/penguins.csv").filter(feature="sex")["estimate"].round().to_list()
        [668.0]
        """
        from sureline.assess.effects import effects

        return self._averaged(partial(effects, level=level), data, sample_weight)

    def means(
        self,
        data: Any,
        by: str | Sequence[str],
        *,
        differences: bool = False,
        level: float = 0.95,
        sample_weight: Any = None,
    ) -> "pl.DataFrame":
        """The average prediction with every row set to each level of `by`, or each combination of several columns'.

        With `differences`, each pair's difference instead, with Holm's p-values.

        >>> import sureline
        >>> model = sureline.fit("body_mass_g ~ species + sex", "examples/penguins.csv")
        >>> model.means("examples/penguins.csv", by="species")["estimate"].round().to_list()
        [3709.0, 3736.0, 5087.0]
        """
        from sureline.assess.effects import means

        names = list(by) if isinstance(by, Iterable) and not isinstance(by, str) else [by]
        return self._averaged(partial(means, by=names, differences=differences, level=level), data, sample_weight)

    def invert(
        self, value: float, kind: str = "mean", at: Mapping[str, Any] | None = None, *, level: float = 0.95
    ) -> list[dict[str, Any]]:
        """Where the mean or probability equals `value`, in the column's own units. An open bound is None.

        kind: "mean", or "observation" where `value` is one new reading.
        at: the values of all the other features; with several classes, the target's too.

        >>> import sureline
        >>> model = sureline.fit("reading ~ conc", {"conc": [0, 1, 2, 3], "reading": [1.0, 3.1, 4.9, 7.0]})
        >>> [round(each, 2) for each in model.invert(4.0)[0].values()]
        [1.5, 1.4, 1.6]
        """
        from sureline.assess.inverse import Inversion

        inversion = Inversion.of(self._fitted(), at or {}, kind, level)
        found, notes = inversion.solve(value)
        warn_of(notes)
        return list(map(inversion.plain, found))

    def covariance(self) -> Matrix:
        """Of the summary's terms, in their order.

        >>> import sureline
        >>> sureline.LinearRegression().fit([[0], [1], [2], [3]], [1.0, 3.1, 4.9, 7.0]).covariance().round(4).tolist()
        [[0.0063, -0.0027], [-0.0027, 0.0018]]
        """
        return covariance(self._fitted())

    def _averaged(self, question: Callable[..., "Estimates"], data: Any, weight: Any) -> "pl.DataFrame":
        from sureline.assess.effects import columns_to_average
        from sureline.estimators.model_table import model_table
        from sureline.present.paper.frames import frame_of

        self._fitted().require_listed("give effects or means")
        model = self._fitted().for_files() if isinstance(data, str | PathLike) else self._fitted()
        with ExitStack() as cleanup:
            table = model_table(model, *columns_to_average(model), data, None, weight, cleanup, self._threads())
            found = question(model, table)
        warn_of(found.notes, stacklevel=3)
        return frame_of(found.rows)


def compare(*models: Any) -> "Comparison":
    """Fitted models of the same rows side by side, with a test of each nested neighbour. A path is a saved model.

    >>> import sureline
    >>> fits = [sureline.fit(f"body_mass_g ~ species {sign} sex", "examples/penguins.csv") for sign in "+*"]
    >>> round(sureline.compare(*fits).to_dict()["tests"][0]["p_value"], 4)
    0.0002
    """
    from sureline.present.comparison import Comparison
    from sureline.storage import load_model

    if not all(isinstance(each, str | PathLike) or hasattr(each, "_fitted") for each in models):
        raise SurelineError("compare takes fitted models, one after another: sureline.compare(a, b).")
    return Comparison([load_model(each) if isinstance(each, str | PathLike) else each._fitted() for each in models])
