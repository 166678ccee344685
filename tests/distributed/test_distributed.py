import os
import signal
import socket
import threading
import time
from dataclasses import replace
from decimal import Decimal

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest
from dask.base import tokenize
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier

import nearkin as nk
from nearkin.core.indexes import Indexes, Queries
from nearkin.distributed import cluster, connect, fit_sharded, predict, predict_blocks
from nearkin.distributed.frames import as_dask_frame
from nearkin.evaluate.scorecard.figures import Coverage
from nearkin.io.predictions import prediction_table
from tests.auto.test_comparables import houses
from tests.models.estimators import ESTIMATORS, answers, mixed_table
from tests.models.test_intervals import uneven_noise
from tests.text.tables import embeddings, reviews

pytestmark = pytest.mark.xdist_group("cluster")

X, CLASSES, AMOUNT = mixed_table(400)
QUERIES = mixed_table(30, seed=1)[0]
UNEVEN = [0, 0, 1, 4, 4, 30, 31, 33, 40, 60, 90, 400]
SHARDABLE = ["knn", "knn-regressor", "local_gaussian", "iknn", "auto", "auto-regressor"]


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """On a loaded machine, a killed worker may take minutes to come back."""
    monkeypatch.setattr(cluster, "_WORKER_SECONDS", 600)


def in_parts(frame, cuts=UNEVEN):
    """Uneven partitions, some of them empty."""
    bounds = [min(cut, len(frame)) for cut in cuts]
    return dd.from_map(frame.iloc.__getitem__, list(map(slice, bounds, bounds[1:])), meta=frame[:0])


def training_table(model):
    return X.assign(y=CLASSES if is_classifier(model) else AMOUNT)


def on_one_machine(sharded, table, queries=QUERIES):
    """The same fitted views over the whole table."""
    model = sharded.sample_model
    y = table["y"].to_numpy()
    everything = replace(
        model.ensemble_.examples,
        cells=model.schema_.read(table),
        targets=np.searchsorted(model.classes_, y) if is_classifier(model) else y,
        mass=np.ones(len(table)),
    )
    ensemble = replace(model.ensemble_, examples=everything)
    new = model.schema_.new_values(table, everything.cells)
    vars(ensemble)["indexes"] = Indexes(everything, new)
    values = ensemble.predict(Queries.of(model.schema_, queries, "test"), 1)
    return values if is_classifier(model) else values[:, 0]


def sharded_answers(sharded):
    classify = is_classifier(sharded.sample_model)
    return sharded.predict_proba(QUERIES) if classify else sharded.predict(QUERIES)


@pytest.mark.parametrize("name", ["fasbir", "knn-regressor"])
def test_a_dask_frame_is_predicted_as_on_one_machine(cluster_client, name):
    table = training_table(ESTIMATORS[name])
    model = clone(ESTIMATORS[name]).fit(X, table["y"])
    table = table.set_axis(table.index * 2)
    result = cluster_client.compute(predict(cluster_client, model, in_parts(table))).result()
    expected = prediction_table(model, X).set_axis(table.index)
    pd.testing.assert_frame_equal(result, expected, check_dtype=False)


def test_dask_tells_two_fits_of_one_estimator_apart():
    fits = [nk.KNNRegressor().fit(X, AMOUNT + shift) for shift in (0, 100)]
    low, high = dask.compute(
        *[dask.delayed(lambda m: m.predict(X), pure=True)(m) for m in fits], scheduler="sync"
    )
    assert_allclose(high - low, 100)
    assert tokenize(fits[0]) != tokenize(fits[1])
    assert tokenize(nk.VDMEncoder().fit(X, AMOUNT)) != tokenize(nk.VDMEncoder().fit(X, CLASSES))


def test_partitioned_parquet_in_and_out(cluster_client, tmp_path):
    for number, start in enumerate(range(0, 400, 100)):
        X[start : start + 100].to_parquet(tmp_path / f"part.{number}.parquet")
    model = nk.KNNClassifier().fit(X, CLASSES)
    with cluster_client.as_current():
        result = predict(cluster_client, model, tmp_path)
        result.to_parquet(tmp_path / "out", compute_kwargs={"scheduler": cluster_client})
    assert_array_equal(pd.read_parquet(tmp_path / "out")["prediction"], model.predict(X))
    with pytest.raises(nk.InputError, match=r"lacks columns .* 'size'"):
        predict(cluster_client, model, in_parts(X.drop(columns="size")))


@pytest.mark.parametrize("keys", [["shop", "ward"], None])
def test_parquet_has_the_types_that_it_has_on_one_machine(cluster_client, tmp_path, keys):
    table = pd.DataFrame(
        {
            "shop": np.repeat([4, 30], 20),
            "ward": ["007", "012", None, "012"] * 10,
            "until": np.array(["2020-01-01", "9999-12-31"] * 20, "datetime64[us]"),
            "price": [Decimal(n) / 4 for n in range(40)],
            "y": list("abbab") * 8,
        },
        index=pd.Index(np.arange(40) ** 1.5, name="depth"),
    )
    folder, client = tmp_path / "table", cluster_client
    table.to_parquet(folder, partition_cols=keys, use_deprecated_int96_timestamps=True)
    local = nk.read_table(folder).set_index("depth", drop=False).rename_axis(None)
    model = nk.KNNClassifier(weights="distance").fit(local.drop(columns="y"), local["y"])
    result = client.compute(predict(client, model, folder)).result()
    assert_array_equal(result["prediction"], local["y"][result.index])
    assert_allclose(result["p_a"], model.predict_proba(local.loc[result.index])[:, 0])
    assert as_dask_frame(folder)["until"].max().compute(scheduler="sync").year == 9999
    kinds = fit_sharded(client, model, folder, "y").sample_model.column_kinds_
    assert kinds == {"until": "date", "price": "number", "shop": "number", "ward": "category"}


def test_blocks_come_back_in_order_and_the_model_travels_once(cluster_client, monkeypatch):
    model, pickled = nk.KNNClassifier().fit(X, CLASSES), []
    monkeypatch.setattr(
        nk.KNNClassifier, "__getstate__", lambda self: pickled.append(1) or vars(self).copy()
    )
    blocks = [X[start : start + 20] for start in range(0, 400, 20)]
    result = pd.concat(predict_blocks(cluster_client, model, blocks))
    assert_array_equal(result["prediction"], model.predict(X))
    assert len(pickled) == 1


@pytest.mark.parametrize("name", SHARDABLE)
def test_shards_answer_and_explain_as_one_machine_does(cluster_client, name):
    table = training_table(ESTIMATORS[name])
    sharded = fit_sharded(cluster_client, ESTIMATORS[name], in_parts(table), "y", sample_size=120)
    assert 80 < len(sharded.sample_positions) < 160
    values = sharded_answers(sharded)
    assert_allclose(values, on_one_machine(sharded, table), atol=1e-12)
    explanations = sharded.explain(QUERIES)
    for why, value in zip(explanations, values, strict=True):
        frame = why.to_frame()
        named = frame[frame["row"] >= 0]
        assert_array_equal(named["label"], table["y"].iloc[named["row"]])
        assert_array_equal(named["size"], table["size"].iloc[named["row"]])
        if is_classifier(sharded.sample_model):
            by_class = [frame["weight"][frame["label"] == c].sum() for c in sharded.classes_]
            assert_allclose(by_class, value, atol=1e-8)
        else:
            assert frame["weight"] @ frame["label"] == pytest.approx(value)
    first = explanations[0]
    total = first.baseline + first.reasons()["contribution"].sum()
    assert total == pytest.approx(np.max(values[0]), abs=1e-8)
    assert "400" in first.to_html()


def test_shards_serve_a_dated_models_own_period_and_later_rows(cluster_client):
    table, model = X.assign(y=AMOUNT), nk.AutoKNNRegressor(0.1)
    sharded = fit_sharded(
        cluster_client, model, in_parts(table), "y", time="joined", sample_size=99
    )
    later = QUERIES.assign(joined=pd.Timestamp("2030-01-01"))
    for queries in (QUERIES.dropna(), later, pd.concat([QUERIES, later])):
        values = sharded.predict(queries)
        assert_allclose(values, on_one_machine(sharded, table, queries), atol=1e-12)
        voters = sharded.explain(queries[:1])[0].to_frame()
        assert voters["weight"] @ voters["label"] == pytest.approx(values[0])


def test_a_sample_as_large_as_the_table_gives_the_ordinary_model(cluster_client):
    model = nk.KNNClassifier(7, weights="rank", class_weight="balanced")
    sharded = fit_sharded(cluster_client, model, in_parts(training_table(model)), "y")
    local = clone(model).fit(X, CLASSES)
    assert_allclose(sharded.predict_proba(QUERIES), answers(local, QUERIES), atol=1e-12)
    assert_array_equal(sharded.predict(QUERIES), local.predict(QUERIES))
    for ours, theirs in zip(sharded.explain(QUERIES), local.explain(QUERIES), strict=True):
        assert set(ours.rows) == set(theirs.rows)


@pytest.mark.parametrize("by_name", [True, False])
def test_weights_groups_and_time_reach_a_sharded_model(cluster_client, by_name):
    facts = {
        "sample_weight": np.arange(400) % 4,
        "groups": np.arange(400) // 9,
        "time": X["joined"],
    }
    model = nk.KNNRegressor("auto")
    local, table = clone(model).fit(X, AMOUNT, **facts), training_table(model)
    if by_name:
        table = table.assign(w=facts["sample_weight"], g=facts["groups"])
        facts = {"sample_weight": "w", "groups": "g", "time": "joined"}
    sharded = fit_sharded(cluster_client, model, in_parts(table, [0, 1, 90, 400]), "y", **facts)
    assert_array_equal(
        sharded.sample_model.ensemble_.examples.units, local.ensemble_.examples.units
    )
    assert_allclose(sharded.predict(QUERIES), local.predict(QUERIES), atol=1e-12)
    (ours,), (theirs,) = sharded.explain(QUERIES[:1]), local.explain(QUERIES[:1])
    assert dict(zip(ours.rows, ours.weights, strict=True)) == pytest.approx(
        dict(zip(theirs.rows, theirs.weights, strict=True))
    )


def test_the_sample_ignores_order_and_holds_every_class(cluster_client):
    table = pd.DataFrame({"x": np.arange(400.0), "y": ["rare"] + ["common"] * 399})
    samples = []
    for rows in (table, table[::-1]):
        sharded = fit_sharded(
            cluster_client, nk.KNNClassifier(), in_parts(rows), "y", sample_size=9
        )
        samples.append(set(rows["x"].iloc[sharded.sample_positions]))
    assert samples[0] == samples[1]
    assert 0 in samples[0]


def test_the_sample_takes_its_share_of_copies_wherever_they_lie(cluster_client):
    table = pd.DataFrame({"x": np.arange(400.0) % 20, "y": np.arange(400) % 2})
    samples = []
    for rows, cuts in [(table, range(0, 401, 20)), (table.sort_values("x"), UNEVEN)]:
        model = nk.KNNClassifier()
        sharded = fit_sharded(cluster_client, model, in_parts(rows, cuts), "y", sample_size=100)
        samples.append(rows["x"].iloc[sharded.sample_positions].value_counts().to_dict())
    assert samples[0] == samples[1]
    assert len(samples[0]) >= 18
    assert max(samples[0].values()) < 12


def test_a_crowd_of_copies_weighs_as_one_row_over_all_shards(cluster_client):
    rows = np.random.default_rng(0).normal(size=(8000, 3)) * (np.arange(8000) % 2)[:, None]
    table = pd.DataFrame(rows, columns=list("abc")).assign(y=np.where(rows[:, 0], rows[:, 0], 3))
    model, parts = nk.AutoKNNRegressor(0.1, guides=False), in_parts(table, [0, 900, 3000, 8000])
    sharded = fit_sharded(cluster_client, model, parts, "y", sample_size=400)
    (why,) = sharded.explain(pd.DataFrame({"a": [0.02], "b": 0.3, "c": 0.3}))
    neighbors = why.rows >= 0
    copies = why.weights[neighbors & (why.rows % 2 == 0)].sum()
    assert 0 < copies < 2 * why.weights[neighbors & (why.rows % 2 == 1)].max()


def test_what_cannot_be_sharded_is_refused(cluster_client):
    table = X.assign(y=CLASSES)
    with pytest.raises(nk.InputError, match="bootstrap=False"):
        fit_sharded(cluster_client, nk.FASBIRClassifier(2), in_parts(table), "y")
    with pytest.raises(nk.InputError, match="target='z'"):
        fit_sharded(cluster_client, nk.KNNClassifier(), in_parts(table), "z")
    with pytest.raises(nk.InputError, match="no rows"):
        fit_sharded(cluster_client, nk.KNNClassifier(), in_parts(table[:0]), "y")


def test_a_local_cluster_listens_on_loopback_only(cluster_client):
    processes = [os.getpid(), *cluster_client.run(os.getpid).values()]
    sockets = [s for pid in processes for s in psutil.Process(pid).net_connections()]
    assert {s.laddr.ip for s in sockets if s.status == "LISTEN"} == {"127.0.0.1"}


def test_an_absent_scheduler_or_an_empty_cluster_is_a_clear_error(monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.5)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(nk.InputError, match="Cannot reach"), connect(address):
            pass
    monkeypatch.undo()
    monkeypatch.setattr(cluster, "_WORKER_SECONDS", 0.2)
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as empty,
        pytest.raises(ConnectionError, match="no workers"),
        pytest.warns(nk.Notice, match="Waiting"),
        connect(empty.scheduler_address),
    ):
        pass


@pytest.mark.filterwarnings("ignore::nearkin.Notice")
@pytest.mark.parametrize("by_address", [False, True])
def test_an_adaptive_cluster_may_start_with_no_workers(by_address):
    model = nk.KNNClassifier().fit(X, CLASSES)
    loopback = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, processes=False, threads_per_worker=1, **loopback) as adaptive:
        adaptive.adapt(minimum=0, maximum=1, interval="50ms", wait_count=10_000)
        address = adaptive.scheduler_address
        with connect(address) if by_address else Client(adaptive, set_as_default=False) as client:
            result = pd.concat(predict_blocks(client, model, [X[:50], X[50:]]))
    assert_array_equal(result["prediction"], model.predict(X))


def kill_every_worker(client):
    """Returns once the scheduler knows, so that no copy of any data is left."""
    killed = client.run(os.getpid)
    for process in killed.values():
        os.kill(process, signal.SIGKILL)
    while not killed.keys().isdisjoint(client.nthreads()):
        time.sleep(0.02)


@pytest.mark.kills_workers
def test_the_model_outlives_every_worker_that_held_it(cluster_client):
    client, model = cluster_client, nk.KNNClassifier().fit(X, CLASSES)
    lazy = predict(client, model, in_parts(X))
    before = client.compute(lazy.partitions[-1]).result()

    def blocks():
        for start in range(0, 400, 20):
            if start == 200:
                kill_every_worker(client)
            yield X[start : start + 20]

    streamed = pd.concat(predict_blocks(client, model, blocks()))
    expected = prediction_table(model, X)
    for result in (streamed.set_axis(X.index), client.compute(lazy).result(), before):
        pd.testing.assert_frame_equal(result, expected.loc[result.index], check_dtype=False)


def kill_workers_holding(client, futures):
    workers = {worker for holders in client.who_has(futures).values() for worker in holders}
    for process in client.run(os.getpid, workers=list(workers)).values():
        os.kill(process, signal.SIGKILL)


@pytest.mark.filterwarnings("ignore::nearkin.Notice")
@pytest.mark.kills_workers
def test_killing_a_worker_mid_run_gives_the_same_answers(cluster_client):
    model = nk.KNNClassifier()
    sharded = fit_sharded(cluster_client, model, in_parts(training_table(model)), "y")
    expected = sharded.predict_proba(QUERIES)
    killer = threading.Timer(
        0.05, kill_workers_holding, [cluster_client, sharded.ensemble.indexes.futures[:1]]
    )
    killer.start()
    while killer.is_alive():
        assert_allclose(sharded.predict_proba(QUERIES), expected, atol=1e-12)
    assert_allclose(sharded.predict_proba(QUERIES), expected, atol=1e-12)


@pytest.mark.filterwarnings("ignore::nearkin.Notice")
@pytest.mark.kills_workers
def test_losing_rows_that_cannot_be_read_again_is_a_clear_error(cluster_client):
    client, model = cluster_client, nk.KNNClassifier()
    table = training_table(model)
    parts = [client.scatter(table[:200]), client.scatter(table[200:])]
    with client.as_current():
        sharded = fit_sharded(client, model, dd.from_delayed(parts, meta=table[:0]), "y")
    kill_every_worker(client)
    with pytest.raises(ConnectionError, match="lost a worker"):
        sharded.predict_proba(QUERIES)


def test_a_sharded_guided_vote_gets_a_page_that_adds_up(cluster_client):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(1400, 6)), columns=list("abcdef"))
    table["y"] = np.sign(table["a"]) * np.sign(table["b"] - 0.5) + rng.normal(0, 0.2, 1400)
    parts = in_parts(table, [0, 500, 1400])
    sharded = fit_sharded(cluster_client, nk.AutoKNNRegressor(0.1), parts, "y", sample_size=700)
    assert "guide" in sharded.sample_model.view_weights_
    (why,) = sharded.explain(table[:1] + 0.1)
    record = why.to_dict(None)
    listed = sum(v["weight"] * table["y"][v["row"]] for v in record["voters"])
    assert listed == pytest.approx(why.prediction, abs=3 * record["rest"]["weight"] + 1e-8)
    assert why.interval == pytest.approx(sharded.predict_interval(table[:1] + 0.1)[0])
    assert f"of {record['n_voters']:,} voters" in why.to_html()


def test_a_sharded_model_keeps_to_a_direction(cluster_client):
    X, price = houses(600, 0)
    table, model = X.assign(y=price), nk.AutoKNNRegressor(0.1, monotonic_cst={"area": 1})
    sharded = fit_sharded(cluster_client, model, in_parts(table, [0, 9, 600]), "y", sample_size=300)
    rows = X.loc[[0] * 50].assign(area=np.sort(X["area"][:50]))
    values = sharded.predict(rows)
    assert (np.diff(values) >= -1e-12 * values[1:]).all()
    assert values[-1] > values[0]
    assert sharded.explain(rows[:1])[0].prediction == pytest.approx(values[0])


def test_sharded_comparables_are_adjusted_rows_of_the_whole_table(cluster_client):
    X, price = houses(1400, 0)
    parts, model = in_parts(X.assign(y=price), [0, 500, 1400]), nk.AutoKNNRegressor(0.1, voters=4)
    sharded = fit_sharded(cluster_client, model, parts, "y", sample_size=700)
    whys = sharded.explain(houses(8, 1)[0])
    for why in whys:
        assert len(why.rows) == 4
        assert why.weights @ (price[why.rows] + why.adjustments) == pytest.approx(why.prediction)
    assert np.setdiff1d([why.rows for why in whys], sharded.sample_positions).size
    with pytest.raises(nk.InputError, match="sharded model cannot keep to `within`"):
        fit_sharded(
            cluster_client, model.set_params(within={"area": 9}), parts, "y", sample_size=99
        )


@pytest.mark.parametrize("classify", [False, True])
def test_a_sharded_models_intervals_and_sets_cover(cluster_client, classify):
    (old, y), (new, truth) = uneven_noise(2000), uneven_noise(1500, seed=1)
    y, truth = (y > 0, truth > 0) if classify else (y, truth)
    model = (nk.KNNClassifier if classify else nk.KNNRegressor)(15, weights="distance")
    table = in_parts(pd.DataFrame(old, columns=[*"abc"]).assign(y=y), [0, 900, 2000])
    sharded = fit_sharded(cluster_client, model, table, "y", sample_size=600)
    new = pd.DataFrame(new, columns=[*"abc"])
    answers = sharded.predict_set(new) if classify else sharded.predict_interval(new)
    units = np.arange(len(truth))
    assert 0.87 < Coverage.of(answers, truth * 1, units).held.mean() < 0.96


def test_shards_read_texts_and_vectors_that_the_sample_lacked(cluster_client):
    def rows(n, seed):
        (texts, praise), (vectors, side) = reviews(n, seed), embeddings(n, seed, length=4)
        return texts.assign(embedding=vectors["embedding"], y=2.0 * (praise == "good") + side)

    table, new = rows(400, seed=0), rows(5, seed=1)
    with dask.config.set({"dataframe.convert-string": False}):
        parts = in_parts(table, [0, 150, 400])
    sharded = fit_sharded(cluster_client, nk.AutoKNNRegressor(0.1), parts, "y", sample_size=200)
    assert sharded.sample_model.text_columns_ == ["comment"]
    assert_allclose(sharded.predict(new), on_one_machine(sharded, table, new))
    (why,) = sharded.explain(new[:1])
    assert why.baseline + why.reasons()["contribution"].sum() == pytest.approx(why.prediction)
    voters = why.to_frame(5)
    assert voters["comment"].tolist() == table["comment"][voters["row"]].tolist()
