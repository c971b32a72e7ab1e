"""The fitted value: what was asked, what was found, and how to predict. It holds no training rows."""

from sureline.model.findings import Findings, Goodness, Inference
from sureline.model.mixed import MixedModel
from sureline.model.model import Model, PathModel, PerceptronModel
from sureline.model.prediction import Prediction

__all__ = ["Findings", "Goodness", "Inference", "MixedModel", "Model", "PathModel", "PerceptronModel", "Prediction"]
