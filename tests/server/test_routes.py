"""What the server answers, and what it refuses."""

import http.client
import io
import json
import re
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nearkin as nk
from nearkin.errors import notify, silencing
from nearkin.limits import MAX_EXPLAINED_ROWS, MAX_REQUEST_BYTES
from nearkin.server.served import Options, Served
from tests.cli.running import fit_knn, loans, refusal, run, saved
from tests.server.running import houses, serving, wait_until

NEW = houses(20, seed=1).drop(columns="price")
ROWS = NEW.to_dict("records")
TOKEN = "a-token-for-these-tests"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("houses")
    fit_knn(saved(houses(), folder / "t.csv"), "--folds", 0, "--shuffle", "-o", folder / "m")
    return folder / "m"


@pytest.fixture(scope="module")
def client(model):
    with serving(model) as client:
        yield client


def predictions(client, rows, **options):
    response = client.post("/predict", json={"rows": rows, **options})
    assert response.status_code == 200, response.text
    return response.json()["predictions"]


@pytest.mark.parametrize("count", [1, 20])
def test_it_gives_what_predict_gives(client, model, count, tmp_path):
    table = saved(NEW[:count], tmp_path / "new.csv")
    for options, flags in [
        ({}, []),
        ({"coverage": 0.8}, ["--coverage", 0.8]),
        ({"reasons": 2, "voters": True}, ["--reasons", 2, "--voters"]),
    ]:
        ours = pd.DataFrame(predictions(client, ROWS[:count], **options))
        assert ours.to_csv(index=False) == run("predict", model, table, *flags).stdout


@pytest.mark.parametrize("option", [("coverage", 0.8), ("top", 2), ("reasons", 1)], ids=str)
def test_a_classifier_gives_what_predict_gives(option, tmp_path):
    table, model = loans(classes=("a", "b", "007")), tmp_path / "m"
    fit_knn(saved(table, tmp_path / "t.csv"), "--folds", 0, "-o", model)
    served, (name, value) = Served(nk.load(model)), option
    answers = served.predict(served.reader.read(table.to_dict("records")), Options(**{name: value}))
    written = pd.DataFrame(json.loads(json.dumps(answers))).to_csv(index=False)
    assert written == run("predict", model, tmp_path / "t.csv", f"--{name}", value).stdout


def test_it_gives_what_explain_gives(client, model, tmp_path):
    run("explain", model, saved(NEW, tmp_path / "t.csv"), "--row", 2, "--json", tmp_path / "j")
    explanations = client.post("/explain", json={"rows": ROWS[:2]}).json()["explanations"]
    assert explanations[1] == json.loads((tmp_path / "j").read_text())


def test_a_file_comes_back_with_its_predictions(client):
    content = NEW.assign(note="=1+1").to_csv(index=False, sep=";", decimal=",").encode("utf-16")
    table = pd.read_csv(io.BytesIO(client.post("/predict/file", content=content).content))
    np.testing.assert_allclose(table.prediction, pd.DataFrame(predictions(client, ROWS)).prediction)
    assert not table["note"][0].startswith("=")
    refused = client.post("/predict/file", content=b"town,area\nEly,3\n")
    assert refused.json()["detail"].startswith("The file lacks")
    old = NEW.assign(note="Привет из Москвы").to_csv(index=False).encode("cp1251")
    notices = client.post("/predict/file", content=old).headers["Nearkin-Notices"]
    assert '"The file is read as' in notices
    assert "--encoding" not in notices


def test_cells_and_names_may_be_spelt_as_in_a_file(client):
    row = {"town": "007", "built": "2021-03-25", "damp": 0.2, "area": 1200.5}
    typed = {"TOWN": " 007", "Built": "25 March 2021", "damp": "20%", "area": "1,200.5", "x": {}}
    assert predictions(client, [typed]) == predictions(client, [row])
    assert predictions(client, [dict.fromkeys(row)])[0]["unfamiliar"]


@pytest.mark.parametrize("path", ["/predict", "/explain"])
@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("area", "SECRET"),
        ("area", float("inf")),
        ("area", 10**400),
        ("area", True),
        ("area", [5]),
        ("town", {"SECRET": 1}),
        ("built", "SECRET"),
        ("built", 3),
        ("damp", 45),
    ],
    ids=lambda value: str(value)[:8],
)
def test_a_bad_cell_is_named_and_not_logged(client, path, column, cell):
    response = client.post(path, content=json.dumps({"rows": [ROWS[0], ROWS[1] | {column: cell}]}))
    assert (response.status_code, response.json()["column"]) == (422, column)
    assert response.json()["detail"].startswith("Row 2")
    assert "--" not in response.text
    assert "SECRET" not in client.log.read_text()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("{", "not JSON"),
        ("[" * 100_000, "not JSON"),
        ([], "at least one row"),
        ({"rows": []}, "at least one row"),
        ({"rows": [ROWS[0], 3]}, "Row 2 is not an object"),
        ({"rows": [ROWS[0], {"town": "Ely", "built": None, "damp": None}]}, "Row 2 lacks.*'area'"),
        ({"rows": ROWS[:1], "coverage": 2}, "coverage"),
        ({"rows": ROWS[:1], "top": 2}, "predicts a number"),
        ({"rows": ROWS[:1], "reason": 2}, "'reason'.*The options are"),
        ({"rows": ROWS[:1] * (MAX_EXPLAINED_ROWS + 1), "reasons": 1}, "may have 1,000 rows"),
    ],
    ids=range(10),
)
def test_a_bad_request_is_told_why(client, body, message):
    response = client.post("/predict", content=body if isinstance(body, str) else json.dumps(body))
    assert response.is_client_error
    assert re.search(message, response.json()["detail"])


def test_requests_served_together_keep_their_own_answers_notices_and_errors(client):
    changes = [{}, {"town": "SECRET"}, {"area": "x"}, {"built": "13/02/2021"}] * 5
    bodies = [{"rows": [row | change]} for row, change in zip(ROWS, changes, strict=True)]

    def ask(body):
        return client.post("/predict", json=body).json()

    alone = list(map(ask, bodies))
    assert ["notices" in answer for answer in alone[:4]] == [False, True, False, False]
    with ThreadPoolExecutor(8) as clients:
        assert list(clients.map(ask, bodies * 3)) == alone * 3
    assert "SECRET" not in client.log.read_text()


def test_a_null_that_training_never_had_is_noticed_as_its_request_is_read():
    reader = Served(nk.KNNRegressor(3).fit({"area": np.arange(9)}, np.arange(9))).reader
    with pytest.warns(nk.Notice, match="1, in 'area'"):
        reader.read([{"area": 2}, {"area": None}])


def test_a_date_in_digits_is_refused_by_its_row_from_one():
    X = pd.DataFrame({"month": [202310, 202311, 202312, 202401, 202402] * 8})
    reader = Served(nk.KNNRegressor(3).fit(X, np.arange(40))).reader
    with pytest.raises(nk.InputError, match=r"^Row 2 holds 202413 in column 'month'"):
        reader.read([{"month": 202401}, {"month": 202413}])


def test_one_threads_silence_takes_no_notice_from_another():
    inside, done = threading.Event(), threading.Event()

    def keep_silent():
        with silencing():
            inside.set()
            done.wait(60)

    with ThreadPoolExecutor(1) as other, pytest.warns(nk.Notice, match="heard"):
        other.submit(keep_silent)
        inside.wait(60)
        notify("heard")
        done.set()


def test_explanations_leave_fixed_columns_alone(tmp_path):
    X = loans().drop(columns="outcome")
    nk.save(nk.KNNClassifier(3).fit(X, X["income"] > X["income"].median()), tmp_path / "m")
    body = {"rows": X[:5].to_dict("records")}
    with serving(tmp_path / "m") as client:
        for fixed in ([], ["income"]):
            found = client.post("/explain", json=body | {"fixed": fixed}).json()["explanations"]
            changed = {change["column"] for why in found for change in why["changes"]}
            assert ("income" in changed) == (not fixed)
        assert client.post("/explain", json=body | {"fixed": ["height"]}).status_code == 422


def test_a_long_body_is_refused_before_it_is_read(client):
    connection = http.client.HTTPConnection("127.0.0.1", client.base_url.port, timeout=60)
    connection.request("POST", "/predict", headers={"Content-Length": MAX_REQUEST_BYTES + 1})
    assert connection.getresponse().status == 413
    connection.close()
    undeclared = (b" " * 2**20 for _ in range(MAX_REQUEST_BYTES // 2**20 + 1))
    assert client.post("/predict", content=undeclared).status_code == 413


def test_predictions_go_on_during_a_slow_explanation(client):
    with ThreadPoolExecutor(1) as other:
        slow, count = other.submit(client.post, "/explain", json={"rows": ROWS * 5}), 0
        while not slow.done():
            count += len(predictions(client, ROWS[:1]))
    assert slow.result().status_code == 200
    assert count > 5  # In one queue, only those that came before it could have been answered.


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:8000", "Origin": "http://localhost:8000"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "localhost.other.example:8000"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
    ],
)
def test_other_names_and_other_sites_are_refused(client, headers, status):
    assert client.get("/form", headers=headers).status_code == status
    assert client.post("/explain", json={"rows": ROWS[:1]}, headers=headers).status_code == status


def test_the_description_and_health_are_the_models_own(client):
    described = client.get("/openapi.json").json()
    pytest.importorskip("fastapi.openapi.models").OpenAPI.model_validate(described)
    columns = described["components"]["schemas"]["Row"]["properties"]
    assert set(columns) == {"town", "built", "damp", "area"}
    assert columns["area"]["type"] == ["number", "null"]
    assert sorted(columns["town"]["examples"]) == ["007", "Ely", "Rye"]
    assert predictions(client, [{name: one["examples"][0] for name, one in columns.items()}])
    assert client.get("/health").json()["provenance"]["table"] == "t.csv"


@pytest.mark.parametrize(("host", "token"), [("192.0.2.1", ""), ("127.0.0.1", "short")])
def test_it_does_not_start_without_a_sound_token(model, host, token, monkeypatch):
    monkeypatch.setenv("NEARKIN_TOKEN", token)
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("It listened."))
    assert "NEARKIN_TOKEN" in refusal("serve", model, "--host", host)


def test_a_port_in_use_is_named(client, model):
    assert "Choose another --port" in refusal("serve", model, "--port", client.base_url.port)


def test_a_token_and_predictions_only(model, tmp_path):
    (tmp_path / "m").write_bytes(model.read_bytes())
    with serving(tmp_path / "m", "--predictions-only", token=TOKEN) as client:
        body = {"rows": ROWS[:1]}
        for given in ("", "Bearer wrong", "Basic ?", "Bearer é".encode()):
            assert client.post("/predict", json=body, headers={"Authorization": given}).is_error
        assert client.get("/openapi.json").status_code == 401
        assert client.get("/health").json() == {"status": "ok"}
        assert client.post("/predict", json=body, auth=("anyone", TOKEN)).is_success

        client.headers["Authorization"] = f"Bearer {TOKEN}"
        assert predictions(client, ROWS[:1], coverage=0.9)[0]["low"]
        for path in ("/explain", "/try", "/predict?voters=1", "/predict/file?reasons=1"):
            assert client.post(path, json=body).status_code in (403, 404)
        assert {client.get(path).status_code for path in ("/", "/form")} == {404}
        assert "Rye" not in client.get("/openapi.json").text


def test_a_replaced_file_is_taken_up_without_loss_unless_it_is_damaged(tmp_path):
    path, row = tmp_path / "m", {"income": 0.0, "housing": "own"}
    X, seen, done = loans().drop(columns="outcome"), [], threading.Event()
    nk.save(nk.KNNClassifier(3).fit(X, ["first", "other"] * 30), path)

    def keep_asking():
        while not done.wait(0.005):
            seen.append(predictions(client, [row])[0]["prediction"])

    with serving(path) as client, ThreadPoolExecutor(1) as other:
        asking = other.submit(keep_asking)
        try:
            for label in ("second", "third"):
                nk.save(nk.KNNClassifier(3).fit(X, [label, "other"] * 30), path)
                wait_until(lambda label=label: seen[-1:] == [label] or asking.done())
            whole = path.read_bytes()
            path.write_bytes(whole[:-200])
            wait_until(lambda: client.get("/health").json()["problem"])
            assert predictions(client, [row])[0]["prediction"] == "third"
            path.write_bytes(whole)
            run("update", path, "--remove-row", 3)
            wait_until(lambda: client.get("/health").json()["rows"] == 59)
            assert client.get("/health").json()["problem"] is None
        finally:
            done.set()
        asking.result()


def test_texts_vectors_zones_and_arrays_are_read_as_the_library_reads_them():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "note": [" ".join(rng.choice(["damp", "new", "roof", "old"], 6)) for _ in range(70)],
            "picture": rng.normal(size=(70, 4)).tolist(),
            "seen": pd.date_range("2024-03-01", periods=70, freq="31h", tz="Europe/Paris"),
            "month": rng.choice([202401, 202402, 202311, 202312, 202310], 70),
            "let": rng.random(70) < 0.5,
        }
    )
    y, numbers = rng.integers(0, 3, 60), rng.normal(size=(70, 2))
    auto = nk.AutoKNNClassifier(effort=0.1, guides=False, text=["note"])
    for model, table in ((auto, X), (nk.KNNClassifier(5), numbers)):
        served = Served(model.fit(table[:60], y))
        frame = pd.DataFrame(table[60:]).set_axis(model.schema_.names, axis=1)
        records = json.loads(json.dumps(frame.to_dict("records"), default=str))
        answers = pd.DataFrame(served.predict(served.reader.read(records), Options()))
        np.testing.assert_array_equal(answers.filter(like="p_"), model.predict_proba(table[60:]))
        typical = {field["name"]: field["value"] for field in served.fields}
        assert "this row" in served.try_out([typical])["verdict"]


def test_the_manuals_request_and_options(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "serving.md").read_text(encoding="utf-8")
    flags = re.findall(r"--[a-z-]{4,}", run("serve", "--help").stdout)
    assert [flag for flag in flags if f"`{flag}" not in page] == ["--help"]
    fit_knn(saved(houses()[["town", "area", "price"]], tmp_path / "t.csv"), "-o", tmp_path / "m")
    served = Served(nk.load(tmp_path / "m"))
    body = json.loads(re.search(r"-d '(.*)'", page)[1])
    (answer,) = served.predict(served.reader.read(body.pop("rows")), Options(**body))
    assert list(answer) == list(json.loads(re.search("^{.*", page, re.M)[0])["predictions"][0])
