"""The Python front door: the scikit-learn estimators, and the functions that give one."""

from sureline.estimators.curves import GaussianBasisClassifier as GaussianBasisClassifier
from sureline.estimators.curves import GaussianBasisRegression as GaussianBasisRegression
from sureline.estimators.loading import load as load
from sureline.estimators.one_call import fit as fit
from sureline.estimators.outcomes import GammaRegression as GammaRegression
from sureline.estimators.outcomes import NegativeBinomialRegression as NegativeBinomialRegression
from sureline.estimators.outcomes import OrdinalRegression as OrdinalRegression
from sureline.estimators.outcomes import PoissonRegression as PoissonRegression
from sureline.estimators.perceptron import Perceptron as Perceptron
from sureline.estimators.questions import compare as compare
from sureline.estimators.straight import LinearRegression as LinearRegression
from sureline.estimators.straight import LogisticRegression as LogisticRegression
