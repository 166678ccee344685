"""Pages in a real browser."""

import shutil

import numpy as np
import pandas as pd
import pytest

from tests.cli.running import run, saved

SCRIPT = "<script>document.title='run'</script>"
IMAGE = '"><img src=missing.png onerror=alert(1)>'
PHONE, DESKTOP, PAPER = 360, 1280, 688  # pixels; the last is A4 within its margins
BROKEN_HEADINGS = """[...document.querySelectorAll('th')].flatMap(cell => {
    const node = cell.firstChild, range = document.createRange();
    return [...(node?.data ?? '').matchAll(/\\w+/g)].filter(word => {
        range.setStart(node, word.index);
        range.setEnd(node, word.index + word[0].length);
        return range.getClientRects().length > 1;
    }).map(word => word[0]);
})"""


def hostile(rng):
    size = rng.normal(size=60)
    return pd.DataFrame(
        {
            SCRIPT: np.where(rng.random(60) < 0.1, np.nan, size),
            "$x^$ {{ 7 * 7 }}": rng.choice([IMAGE, "</table>\u202e\x1b[31m", "=1+1"], 60),
            "long" * 60: rng.choice(["word" * 100, "日本語"], 60),
            "since": pd.date_range("2024-01-13", periods=60).strftime("%Y-%m-%d")[
                rng.integers(0, 9, 60)
            ],
            "</title><b>outcome": np.where(size > 0, IMAGE, "_</style>$"),
        }
    )


def many_classes(rng):
    codes = np.arange(190) % 19
    table = pd.DataFrame(rng.normal(size=(190, 3)) + codes[:, None]).add_prefix("leaf")
    return table.assign(disease=[f"phyllosticta-leaf-spot-{code}" for code in codes])


def wide(rng):
    table = pd.DataFrame(rng.normal(size=(40, 279)).round(2)).add_prefix("channel_amplitude_")
    return table.assign(rhythm=["normal", "other"] * 20)


def regression(rng):
    table = pd.DataFrame({"area": rng.uniform(20, 200, 60), "town": ["Ely", "Rye"] * 30})
    table = table.assign(lat=rng.normal(52.4, 0.01, 60), lon=rng.normal(0.26, 0.01, 60))
    return table.assign(price=table["area"] * 3000 + rng.normal(0, 9000, 60))


TABLES = {hostile: "iknn", many_classes: "knn", wide: "knn", regression: "knn"}


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    pages = {}
    for make, name in TABLES.items():
        folder = tmp_path_factory.mktemp(make.__name__)
        table, model = saved(make(np.random.default_rng(0)), folder / "t.csv"), folder / "model"
        page, report = pages[make] = folder / "explanation.html", folder / "report.html"
        options = "--target", "last", "--model", name, "--folds", 2
        run("fit", table, *options, "-o", model, "--report", report)
        run("explain", model, table, "--row", 1, "-o", page)
    return pages


def visit(browser, path):
    """The open page, once it has loaded with no error, dialog or request."""
    page, events = browser.new_page(), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda happened: events.append(happened))
    page.on("request", lambda asked: asked.url.startswith("data:") or events.append(asked.url))
    page.goto(path.as_uri())
    assert events == [path.as_uri()]
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
    return page


@pytest.mark.parametrize("make", TABLES, ids=lambda make: make.__name__)
def test_pages_are_self_contained_and_fit_a_phone_a_desktop_and_paper(browser, written, make):
    for path in written[make]:
        page = visit(browser, path)
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert widths or path.stem == "explanation"
        assert all(widths)
        for media, width in (("screen", PHONE), ("screen", DESKTOP), ("print", PAPER)):
            page.emulate_media(media=media)
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width, (path, media)
            if make is regression:
                assert page.evaluate(BROKEN_HEADINGS) == [], (path, width)
        page.close()


def test_hostile_text_stays_text(browser, written):
    for path in written[hostile]:
        page = visit(browser, path)
        text = page.inner_text("body")
        for typed in (SCRIPT, IMAGE, "{{ 7 * 7 }}", "</title><b>outcome"):
            assert typed in text
        assert not {"\x1b", "\u202e"} & set(text)
        assert "</title><b>outcome" in page.title()
        assert page.locator("script, [onerror], img:not([src^='data:'])").count() == 0
        page.close()


def test_pages_lead_with_the_verdict_and_have_every_part(browser, written):
    explanation, report = (visit(browser, path) for path in written[many_classes])
    assert explanation.inner_text("main").startswith("For row 1, the model predicts that disease")
    assert explanation.locator("h2").all_inner_texts() == [
        "Reasons",
        "What would have changed it",
        "The voters",
    ]
    cells = report.locator(".matrix tbody td").all_inner_texts()
    assert (len(cells), sum(map(int, cells))) == (19 * 19, 190)
    for part in ("95% interval", "Column relevance", "two-column spaces", "Disputed", "members"):
        assert part in report.inner_text("main")
    assert visit(browser, written[wide][0]).locator(".beside tbody tr").count() == 1 + 279
