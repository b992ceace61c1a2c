"""The estimators, by scikit-learn's own checks and in its tools."""

import pickle

import numpy as np
import pytest

pytest.importorskip("sklearn")
pd = pytest.importorskip("pandas")
from scipy.sparse import csr_array  # noqa: E402
from sklearn import datasets, model_selection  # noqa: E402
from sklearn.base import clone  # noqa: E402
from sklearn.compose import make_column_transformer  # noqa: E402
from sklearn.pipeline import make_pipeline  # noqa: E402
from sklearn.preprocessing import OneHotEncoder, StandardScaler  # noqa: E402
from sklearn.utils import estimator_checks  # noqa: E402

import xarxa  # noqa: E402
from xarxa.sklearn import Classifier, Regressor  # noqa: E402

pytestmark = [pytest.mark.oracle, pytest.mark.filterwarnings("ignore::xarxa.XarxaWarning")]

NET = "linear 8; relu; linear outputs"

SMALL = {"net": "linear 16; relu; linear outputs", "epochs": 20, "lr": 0.02, "threads": 1}

#: docs/python.md lists the same.
EXPECTED_FAILURES = dict.fromkeys(
    [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")],
    "it asks for agreement to 1e-7, which is below FP32's rounding; and repeated rows change the "
    "batches, the dropout and the network that is chosen",
)


@pytest.mark.parametrize("kind", [Classifier, Regressor])
@pytest.mark.parametrize("parameters", [SMALL, {"threads": 1, "epochs": 30}], ids=["net", "chosen"])
def test_scikit_learns_checks_pass(kind, parameters):
    results = estimator_checks.check_estimator(kind(**parameters), on_fail=None, on_skip=None)
    failed = {
        each["check_name"]: each["exception"] for each in results if each["status"] == "failed"
    }
    assert len(results) > 50
    assert {name: error for name, error in failed.items() if name not in EXPECTED_FAILURES} == {}
    assert set(failed) == set(EXPECTED_FAILURES)
    estimator_checks.check_dataframe_column_names_consistency(kind.__name__, kind(**parameters))


@pytest.mark.parametrize("kind", [Classifier, Regressor])
def test_in_a_full_batch_a_weight_is_so_many_copies_to_rounding(points, kind):
    (x, y), copies = points, np.arange(200) % 3
    weighted = kind(**SMALL, batch="full").fit(x, y, sample_weight=copies)
    repeated = kind(**SMALL, batch="full").fit(x.repeat(copies, axis=0), y.repeat(copies))
    np.testing.assert_allclose(weighted.model_.predict(x), repeated.model_.predict(x), atol=1e-4)


def test_a_fit_is_xarxas_own_training(points):
    fitted = Classifier(**SMALL, random_state=3).fit(*points)
    model = xarxa.train(*points, **SMALL, seed=3, val=0)
    assert np.array_equal(fitted.predict_proba(points[0]), model.predict(points[0]))
    assert fitted.loss_curve_ == [record["train_loss"] for record in model.history]


def test_a_search_over_a_pipeline_in_two_processes_finds_the_better_rate():
    x, y = datasets.load_wine(return_X_y=True)
    pipeline = make_pipeline(StandardScaler(), Classifier(**SMALL))
    search = model_selection.GridSearchCV(
        pipeline, {"classifier__lr": [1e-7, 0.02]}, cv=3, n_jobs=2
    )
    search.fit(x, y)
    assert search.best_params_ == {"classifier__lr": 0.02}
    assert search.best_score_ > 0.9
    assert "Classifier" in search._repr_html_()


def test_a_dataframe_needs_no_encoder_and_an_encoders_sparse_result_is_taken(sales):
    frame = pd.DataFrame(sales)
    x, y = frame.drop(columns="price"), frame["price"]
    fitted = Regressor(**SMALL | {"epochs": 60}).fit(x, y)
    assert fitted.score(x, y) > 0.95
    with pytest.warns(UserWarning, match="feature names"):
        assert np.array_equal(fitted.predict(x.to_numpy()), fitted.predict(x))
    encoder = make_column_transformer((OneHotEncoder(), ["town"]), sparse_threshold=1)
    towns = frame["town"].fillna("none")
    assert make_pipeline(encoder, Classifier(**SMALL)).fit(x, towns).score(x, towns) == 1


def test_classes_that_a_table_would_merge_or_miss_stay_apart(points):
    x, names = pd.DataFrame(points[0]), np.array(["NA", "Red", "red"])
    fitted = Classifier(**SMALL, missing=[0, "NA"]).fit(x, names[points[1]])
    assert fitted.classes_.tolist() == names.tolist()
    assert fitted.score(x, names[points[1]]) > 0.9


def test_one_output_gives_both_classes_probabilities(points):
    x, y = points[0], np.where(points[0][:, 0] > 0, "yes", "no")
    fitted = Classifier("linear 1", loss="bce", lr=0.1, epochs=20, threads=1).fit(x, y)
    assert fitted.predict_proba(x).shape == (200, 2)
    assert fitted.score(x, y) > 0.95
    spare = Classifier("linear 10", epochs=1, threads=1).fit(x, y).predict_proba(x)
    np.testing.assert_allclose(spare @ [1, 1], 1, atol=1e-6)


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
@pytest.mark.parametrize("call", ["fit", "partial_fit"])
def test_sample_weights_decide_between_contrary_targets(points, form, call):
    x = form(np.vstack([points[0], points[0]]))
    y = np.concatenate([points[0][:, 0], -points[0][:, 0]])
    estimator = Regressor("linear 1", lr=0.02, epochs=40, threads=1)
    for _ in range(30 if call == "partial_fit" else 1):
        getattr(estimator, call)(x, y, sample_weight=np.repeat([3, 1], 200))
    slope = np.polyfit(points[0][:, 0], estimator.predict(x)[:200], 1)[0]
    assert slope == pytest.approx(0.5, abs=0.1)  # (3 - 1) / (3 + 1), but for the steps' noise


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_partial_fit_learns_classes_that_come_later_and_goes_on_after_pickling(points, form):
    x, y = points[0], np.array(["a", "b", "c"])[points[1]]
    estimator = Classifier(**SMALL)
    estimator.partial_fit(form(x[y != "a"]), y[y != "a"], classes=["c", "b", "a"])
    for turn in range(20):
        estimator = pickle.loads(pickle.dumps(estimator)) if turn == 10 else estimator
        estimator.partial_fit(form(x), y)
    assert estimator.score(form(x), y) > 0.9
    assert estimator.n_iter_ == len(estimator.loss_curve_) == 21
    with pytest.raises(ValueError, match=r"y has array..'d'"):
        estimator.partial_fit(form(x[:2]), ["a", "d"])


def test_partial_fit_keeps_the_optimisers_state_between_calls(points):
    x, y = points
    options = {"net": "linear outputs", "normalize": "none", "lr": 0.01, "batch": 50, "threads": 1}
    estimator = Classifier(**options, no_shuffle=True)
    for _ in range(3):
        estimator.partial_fit(x, y).predict(x)
    whole = Classifier(**options, no_shuffle=True, epochs=3, schedule="constant").fit(x, y)
    assert np.array_equal(estimator.predict_proba(x), whole.predict_proba(x))


def test_parameters_are_the_options_and_a_slip_is_named():
    estimator = clone(Classifier(weight_decay=0.1, betas=(0.8, 0.9)))
    assert repr(estimator) == "Classifier(betas=(0.8, 0.9), weight_decay=0.1)"
    with pytest.raises(TypeError, match="no parameter 'max_iter'; did you mean 'epochs'"):
        Regressor(max_iter=3)
    with pytest.raises(TypeError, match="no parameter 'learning_rate'; did you mean 'lr'"):
        Regressor(learning_rate=3)
    with pytest.raises(ValueError, match="`lr` needs a number above 0"):
        Regressor(lr=-1).fit([[1], [2]], [1, 2])


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_a_pair_to_validate_on_is_read_as_the_training_data_is(points, form):
    x, y = form(points[0]), np.array(["low", "NA", "high"])[points[1]]
    fitted = Classifier(NET, epochs=2, val=(x[:50], y[:50])).fit(x, y)
    assert fitted.model_.history[-1]["val_accuracy"] == fitted.score(x[:50], y[:50])


def test_several_labels_may_be_sparse_or_have_other_marks(points):
    x, y = points[0], (points[0][:, :3] > 0).astype(int)
    plain, sparse, signed = (
        Classifier(NET, epochs=2).fit(x, each).predict(x) for each in (y, csr_array(y), 2 * y - 1)
    )
    assert np.array_equal(sparse, plain)
    assert np.array_equal(signed, 2 * plain - 1)


def test_a_full_batch_is_one_step_of_each_partial_fit(points):
    x, y = points
    fitted = Regressor(NET, batch="full").partial_fit(x[:5], y[:5]).partial_fit(x, y)
    assert fitted.model_.info()["steps"] == 2
