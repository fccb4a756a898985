"""Exports of scikit-learn, XGBoost and LightGBM, against the trained models' own predictions."""

import lightgbm
import numpy as np
import onnxmltools
import pandas as pd
import pytest
import skl2onnx
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import compose, ensemble, impute, linear_model, neighbors, pipeline, preprocessing, svm
from sklearn.feature_extraction.text import TfidfVectorizer

pytestmark = pytest.mark.filterwarnings("ignore")

GENERATOR = np.random.default_rng(0)
ROWS = GENERATOR.standard_normal((300, 5)).astype(np.float32)
GAPPY = np.where(GENERATOR.random(ROWS.shape) < 0.15, np.float32("nan"), ROWS)
AMOUNTS = ROWS[:, 0] * 2 + np.sin(ROWS[:, 1] * 2) + GENERATOR.standard_normal(300) * 0.3
TWO = np.where(AMOUNTS > 0, 7, 3)
FOUR = np.digitize(AMOUNTS, [-1.5, 0, 1.5])
NAMES = np.array(["ash", "birch", "cedar", "oak"], object)[FOUR]


def predictions(model, rows):
    if hasattr(model, "predict_proba"):
        return [model.predict(rows), model.predict_proba(rows).astype(np.float32)]
    return [model.predict(rows).reshape(len(rows), -1).astype(np.float32)]


def learned(model, targets, rows=ROWS):
    model.fit(rows[:200], targets[:200])
    exported = skl2onnx.to_onnx(model, rows[:1], target_opset={"": 18, "ai.onnx.ml": 3})
    return exported, {"X": rows[200:]}, *predictions(model, rows[200:])


def boosted(model, targets, rows=GAPPY, **fitting):
    model.fit(rows[:200], targets[:200], **fitting)
    convert = onnxmltools.convert_xgboost if "XGB" in type(model).__name__ else onnxmltools.convert_lightgbm
    exported = convert(model, initial_types=[("X", FloatTensorType([None, 5]))])
    return exported, {"X": rows[200:]}, *predictions(model, rows[200:])


def test_forests(check_models):
    options = {"n_estimators": 9, "max_depth": 6, "random_state": 0}
    check_models(
        {
            "two": learned(ensemble.RandomForestClassifier(**options), TWO),
            "names": learned(ensemble.ExtraTreesClassifier(**options), NAMES),
            "targets": learned(ensemble.RandomForestRegressor(**options), ROWS[:, :2] * AMOUNTS[:, None]),
            "boosted two": learned(ensemble.GradientBoostingClassifier(**options), TWO),
            "boosted four": learned(ensemble.GradientBoostingClassifier(**options), FOUR),
        }
    )


def test_xgboost_and_lightgbm(check_models):
    options = {"n_estimators": 10, "n_jobs": 1}
    light = options | {"verbose": -1, "min_child_samples": 5, "min_data_per_group": 5, "cat_smooth": 1}
    categorical = GAPPY.copy()
    categorical[:, 4] = (FOUR * 3 + GENERATOR.integers(0, 4, 300)) * 5 % 13
    check_models(
        {
            "xgboost two": boosted(xgboost.XGBClassifier(**options), TWO // 7),
            "xgboost four": boosted(xgboost.XGBClassifier(**options), FOUR),
            "xgboost amounts": boosted(xgboost.XGBRegressor(**options), AMOUNTS),
            "lightgbm two": boosted(lightgbm.LGBMClassifier(**light), TWO),
            "lightgbm names": boosted(lightgbm.LGBMClassifier(**light), NAMES),
            "categories": boosted(lightgbm.LGBMRegressor(**light), AMOUNTS, categorical, categorical_feature=[4]),
        }
    )


def test_linear_models_and_support_vectors(check_models):
    check_models(
        {
            "logistic": learned(linear_model.LogisticRegression(), NAMES),
            "ridge": learned(pipeline.make_pipeline(preprocessing.Normalizer("max"), linear_model.Ridge()), AMOUNTS),
            "two": learned(svm.SVC(probability=True, random_state=0), TWO),
            "four": learned(svm.SVC(kernel="poly", coef0=1, probability=True, random_state=0), NAMES),
            "amounts": learned(svm.SVR(kernel="sigmoid", gamma=0.05), AMOUNTS),
            "neighbours": learned(neighbors.KNeighborsRegressor(), AMOUNTS),
        }
    )


def test_a_pipeline_over_named_columns(check_models):
    table = pd.DataFrame({"age": GAPPY[:, 0], "size": ROWS[:, 1], "kind": pd.Series(NAMES, dtype=object), "code": FOUR})
    table.loc[250, "kind"] = "never seen"
    numbers = pipeline.make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler())
    columns = compose.make_column_transformer(
        (numbers, ["age", "size"]),
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), ["kind"]),
        (preprocessing.OrdinalEncoder(), ["code"]),
    )
    model = pipeline.make_pipeline(columns, linear_model.LogisticRegression()).fit(table[:200], TWO[:200])
    inputs = {name: table[200:][[name]].to_numpy() for name in table}
    check_models({"table": (skl2onnx.to_onnx(model, table[:1]), inputs, *predictions(model, table[200:]))})


def test_a_pipeline_over_text(check_models):
    texts = np.array(["Good food, GOOD wine", "bad service", "Très good", "a bad bad day", "wine", ""], object)
    model = pipeline.make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), linear_model.LogisticRegression())
    model.fit(texts[[0, 1, 3, 4]], [1, 0, 0, 1])
    exported = skl2onnx.to_onnx(model, initial_types=[("X", skl2onnx.common.data_types.StringTensorType([None]))])
    check_models({"text": (exported, {"X": texts}, *predictions(model, texts))})
