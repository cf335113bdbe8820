"""`evaluate_estimators`, against scikit-learn's own metrics."""

import numpy as np
import pytest
from sklearn import metrics
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from reportgen import ReportgenError, evaluate_estimators

X, CODES = make_classification(150, n_informative=4, n_classes=3, flip_y=0.2, random_state=0)


@pytest.mark.parametrize("names", [(0, 1), (False, True), (-1.0, 1.0), ("sick", "healthy")])
@pytest.mark.parametrize("positive", [None, 0])
def test_two_classes(names, positive):
    y = np.array(names)[CODES % 2]
    fitted = {"p": make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y), "r": RidgeClassifier().fit(X, y)}
    wanted = fitted["p"].classes_[1 if positive is None else 0]
    results = evaluate_estimators(fitted, X, y, positive=None if positive is None else wanted)
    for name, estimator in fitted.items():
        auc = metrics.roc_auc_score(y, estimator.decision_function(X))
        assert results.value("roc_auc", model=name) == pytest.approx(auc)
        recall = metrics.recall_score(y == wanted, estimator.predict(X) == wanted)
        assert results.value("recall", model=name) == pytest.approx(recall)


@pytest.mark.parametrize("estimator", [LogisticRegression(), RidgeClassifier(), SVC(decision_function_shape="ovo")])
@pytest.mark.parametrize("classes", [None, ["z", "a", "m"]])
def test_columns_follow_the_estimators_classes(estimator, classes):
    y = np.array(["z", "a", "m"])[CODES]
    results = evaluate_estimators(estimator.fit(X, y), X, y, classes=classes)
    assert results.value("accuracy") == pytest.approx(estimator.score(X, y))


@pytest.mark.parametrize("estimator", [OneVsRestClassifier(LogisticRegression()), DecisionTreeClassifier(max_depth=2)])
def test_tags(estimator):
    y = np.column_stack([CODES > 0, CODES == 1]).astype(int)
    results = evaluate_estimators(estimator.fit(X, y), X, y, multilabel=["a", "b"])
    assert results.value("f1", average="micro") == pytest.approx(
        metrics.f1_score(y, estimator.predict(X), average="micro")
    )


def test_an_estimator_that_is_not_fitted_is_refused():
    with pytest.raises(ReportgenError, match="classes_"):
        evaluate_estimators(LogisticRegression(), X, CODES)


def test_models_maps_names_of_any_type_to_keys():
    y = CODES > 0
    fitted = {2024: LogisticRegression().fit(X, y)}
    results = evaluate_estimators(fitted, X, y, models={2024: {"thresholds": 0.9}}, intervals=False)
    assert results.value("recall") == pytest.approx(metrics.recall_score(y, fitted[2024].predict_proba(X)[:, 1] >= 0.9))
    with pytest.raises(ReportgenError, match="maps some of the names"):
        evaluate_estimators(fitted, X, y, models=["2024"])
