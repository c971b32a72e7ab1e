"""The fitted value: what was asked, what was found, and how to predict. It holds no training rows."""

from sureline.model.findings import Findings, Goodness, Inference
from sureline.model.model import Model
from sureline.model.prediction import Prediction

__all__ = ["Findings", "Goodness", "Inference", "Model", "Prediction"]
