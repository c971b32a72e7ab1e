"""From a model file back to an estimator."""

from importlib import import_module

from sureline.estimators.base import Estimator
from sureline.model import Model
from sureline.output import PathLike
from sureline.storage import load_model


def load(path: PathLike) -> Estimator:
    """The fitted estimator in a model file. It predicts bit for bit as the one that was saved.

    >>> import sureline, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     sureline.LinearRegression().fit([[0], [1], [2]], [1.0, 3.1, 4.9]).save(f"{folder}/line.json")
    ...     sureline.load(f"{folder}/line.json").coef_.round(2)
    array([1.95])
    """
    return estimator_of(load_model(path))


def estimator_of(model: Model) -> Estimator:
    public = vars(import_module("sureline.estimators")).values()
    kinds: dict[tuple[str, str], type[Estimator]] = {
        (e._family, e._learner): e for e in public if hasattr(e, "_family")
    }
    family = model.family.model
    return kinds.get((family, model.spec.learner), kinds[family, "regression"])._from_model(model)
