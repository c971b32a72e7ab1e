import numpy as np
import pytest
from samples import numbers
from scipy.special import expit
from sklearn import metrics

from sureline.assess import scores
from sureline.assess.scores import ErrorSums, Ranking

X, VALUES, LABELS = numbers(3000)
WEIGHT = np.exp(X[:, 2])


def in_two_parts(kind, *columns):
    return kind.of(*(each[:700] for each in columns)) + kind.of(*(each[700:] for each in columns))


def test_errors_merge_to_scikit_learns():
    pair = VALUES + 1e6, X[:, 0] + 1e6
    assert in_two_parts(ErrorSums, *pair[::-1], WEIGHT).to_dict() == pytest.approx(
        {
            "rmse": metrics.root_mean_squared_error(*pair, sample_weight=WEIGHT),
            "mae": metrics.mean_absolute_error(*pair, sample_weight=WEIGHT),
            "r_squared": metrics.r2_score(*pair, sample_weight=WEIGHT),
        }
    )


@pytest.mark.parametrize(("decimals", "most"), [(1, 10**6), (12, 100)])
def test_rankings_merge_to_scikit_learns_with_ties_or_rounded(monkeypatch, decimals, most):
    monkeypatch.setattr(scores, "MOST_DISTINCT_SCORES", most)
    score = X[:, 0].round(decimals)
    found = in_two_parts(Ranking, score, LABELS == 1, WEIGHT).to_dict()
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(LABELS, score, sample_weight=WEIGHT), abs=1e-6)
    assert found["log_loss"] == pytest.approx(metrics.log_loss(LABELS, expit(score), sample_weight=WEIGHT))
    expected = metrics.confusion_matrix(LABELS, score > 0, sample_weight=WEIGHT)
    assert list(found["confusion"].values()) == pytest.approx(expected.ravel())
