"""From a model file back to an estimator."""

from sureline.estimators.base import Estimator
from sureline.estimators.curves import GaussianBasisClassifier, GaussianBasisRegression
from sureline.estimators.perceptron import Perceptron
from sureline.estimators.straight import LinearRegression, LogisticRegression
from sureline.output import PathLike
from sureline.storage import load_model

ESTIMATORS: tuple[type[Estimator], ...] = (
    LinearRegression,
    LogisticRegression,
    GaussianBasisRegression,
    GaussianBasisClassifier,
    Perceptron,
)


def load(path: PathLike) -> Estimator:
    """The fitted estimator in a model file. It predicts bit for bit as the one that was saved.

    >>> import sureline, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     sureline.LinearRegression().fit([[0], [1], [2]], [1.0, 3.1, 4.9]).save(f"{folder}/line.json")
    ...     sureline.load(f"{folder}/line.json").coef_.round(2)
    array([1.95])
    """
    model = load_model(path)
    wanted = model.settings.family, model.is_classifier
    return next(each for each in ESTIMATORS if (each._family, each._classifies) == wanted)._from_model(model)
