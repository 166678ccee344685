"""The page for trying things, in a real browser."""

import re

import numpy as np
import pandas as pd
import pytest

import nearkin as nk
from tests.cli.running import fit_knn, saved
from tests.explain.test_pages import DESKTOP, IMAGE, PHONE, SCRIPT, browser, hostile, wide
from tests.server.running import houses, serving, wait_until

__all__ = ["browser"]

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=60_000)

DROP = """text => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], "dropped.csv"));
    document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
}"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "m"
    nk.save(nk.KNNRegressor(1).fit([[0], [1]], [0, 1]), path)
    with serving(path) as client:
        yield client, path


@pytest.fixture
def opened(browser, server, tmp_path):
    """Opens the page on a model of a table. Nothing may fail, pop up or be fetched elsewhere."""
    (client, path), page, events = server, browser.new_page(), []
    address = str(client.base_url)
    for event in ("pageerror", "dialog"):
        page.on(event, lambda happened: events.append(happened))
    page.on("console", lambda said: "422" in said.text or events.append(said.text))
    page.on("request", lambda r: r.url.startswith((address, "data:")) or events.append(r.url))

    def open_on(table):
        name = f"{tmp_path.name}.csv"
        fit_knn(saved(table, tmp_path / name), "--folds", 0, "--shuffle", "-o", path)
        wait_until(lambda: client.get("/health").json()["provenance"]["table"] == name)
        page.goto(address)
        expect(page.locator("#verdict")).to_contain_text("the model predicts")
        return page

    yield open_on
    page.close()
    assert events == []


def amount(text):
    return float(re.findall(r"\d[\d,]*", text)[-1].replace(",", ""))


def test_changing_a_value_by_keyboard_moves_the_answer(opened):
    page = opened(houses())
    first = [page.inner_text(part) for part in ("#verdict", "#interval", "#explanation")]
    for _ in range(2):  # past Reset, to the most relevant column
        page.keyboard.press("Tab")
    area = page.get_by_label("area", exact=True)
    expect(area).to_be_focused()
    assert float(area.input_value()) == pytest.approx(houses()["area"].median(), abs=2)
    page.keyboard.type("190")
    expect(page.locator("#moved")).to_contain_text("to 190 moved price by +")
    then = [page.inner_text(part) for part in ("#verdict", "#interval", "#explanation")]
    assert all(before != after for before, after in zip(first, then, strict=True))
    assert f"from {amount(first[0]):,.0f} to {amount(then[0]):,.0f}" in page.inner_text("#moved")

    area.fill("lots")
    expect(page.locator("#problem")).to_contain_text("Column 'area': 'lots' is not a number")
    expect(area).to_have_attribute("aria-invalid", "true")
    page.get_by_role("button", name="Reset").press("Enter")
    expect(page.locator("#verdict")).to_have_text(first[0])
    expect(page.locator("#problem")).to_be_hidden()


def test_a_file_is_predicted_and_downloaded(opened, server, tmp_path):
    page, new = opened(houses()), houses(5, seed=1).drop(columns="price")
    page.set_input_files("#file", saved(new, tmp_path / "new.csv"))
    with page.expect_download() as download:
        page.get_by_role("link", name="Download new-predictions.csv").click()
    table = pd.read_csv(download.value.path())
    assert download.value.path().read_bytes().startswith("\ufeff".encode())  # for Excel
    assert list(table) == [*new, "prediction", "low", "high", "unfamiliar"]
    expected = nk.load(server[1]).predict(nk.read_table(tmp_path / "new.csv"))
    np.testing.assert_allclose(table["prediction"], expected)
    page.evaluate(DROP, new.assign(area="big").to_csv(index=False))
    expect(page.locator("#uploaded")).to_contain_text("line 2, column 'area'")


@pytest.mark.parametrize("make", [hostile, wide])
def test_it_fits_a_phone_and_text_stays_text(opened, make):
    page = opened(make(np.random.default_rng(0)))
    if make is hostile:
        page.get_by_label(SCRIPT, exact=True).fill(IMAGE)
        expect(page.locator("#problem")).to_contain_text(IMAGE)
        assert IMAGE in page.inner_text("#explanation")
        assert page.locator("body :is(script, img[src='missing.png'])").count() == 0
    else:
        page.get_by_text("271 more columns").click()
        page.get_by_label("Find a column").fill("amplitude_27")
        assert 0 < page.locator("#more-fields .field:visible").count() <= 10
    for width in (PHONE, DESKTOP):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
