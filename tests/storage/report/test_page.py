import io
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import texseg
from texseg.storage.report import overview
from texseg.storage.store.journal import Header, Record

MARKUP = "</script><img src=x onerror=alert(1)>{{data}}"
FILE_NAME = "a&amp;b.png" if os.name == "nt" else "<img src=x onerror=alert(1)>.png"
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def page(browser):
    """A page that must raise no error, open no dialog and ask for nothing but its own files."""
    page, faults = browser.new_page(offline=True), []
    for event in ("pageerror", "dialog", "requestfailed"):
        page.on(event, lambda fault: faults.append(fault))
    yield page
    page.close()
    assert not faults


@pytest.fixture(scope="module")
def address(tmp_path_factory, stripes, save):
    folder = tmp_path_factory.mktemp("report")
    save(folder / "in/known.png", stripes((1, 2, 2))[0])
    save(folder / "in" / FILE_NAME, stripes((1, 4))[0])
    (folder / "in/empty.png").touch()
    os.utime(folder / "in/empty.png", (1e9, 1e9))
    model = texseg.fit([stripes()[0]], method="hmt")
    model.rename({1: MARKUP}).recolour({1: "#ff0000", 2: "#0000ff"}).save(folder / "model")
    texseg.segment_archive(folder / "in", folder / "store", model=str(folder / "model"), workers=0)
    return Path(texseg.report(folder / "store")).as_uri()


def names(page):
    return [text.split("\n")[0] for text in page.locator("#images td.text").all_inner_texts()]


def stage(page):
    return np.array(Image.open(io.BytesIO(page.locator("#stage").screenshot())).convert("RGB"))


def test_the_overview_shows_thumbnails_failures_and_the_legend_as_text(page, address):
    page.goto(address)
    assert set(names(page)) == {FILE_NAME, "empty.png", "known.png"}
    expect(page.locator("#failures")).to_contain_text("empty.png is empty")
    expect(page.locator("#legend")).to_contain_text(MARKUP)
    for pictures in (page.locator("#images img"), page.locator("#legend img")):
        widths = pictures.evaluate_all("images => images.map(image => image.naturalWidth)")
        assert len(widths) >= 2
        assert min(widths) > 0


def test_columns_sort_both_ways_with_blanks_last(page, address):
    page.goto(address)
    page.get_by_role("button", name="Novelty").click()
    assert names(page) == ["known.png", FILE_NAME, "empty.png"]
    page.get_by_role("button", name="Novelty").click()
    assert names(page) == [FILE_NAME, "known.png", "empty.png"]


def test_a_sheet_fades_its_layers_over_the_image(page, address):
    page.goto(address)
    page.locator("#images td.text a", has_text=FILE_NAME).click()
    expect(page.locator("#name")).to_have_text(FILE_NAME)
    expect(page.locator("#areas")).to_contain_text("%")
    expect(page.locator("#criterion")).to_contain_text("kept 2")
    assert page.locator("#curve circle").count() > 0

    def share(colour):
        return (stage(page) == colour).all(axis=-1).mean()

    page.locator("#opacity").fill("0")
    assert share((255, 0, 0)) + share((0, 0, 255)) == 0
    page.locator("#opacity").fill("100")
    assert share((255, 0, 0)) + share((0, 0, 255)) > 0.4
    page.get_by_label("Confidence").check()
    assert share((252, 255, 164)) > 0.1
    page.get_by_label("Novelty").check()
    assert share((255, 0, 170)) > 0.1
    page.get_by_label("Next image").click()
    expect(page.locator("#name")).to_have_text("known.png")


def test_ten_thousand_images_are_paged_and_searched(page, tmp_path):
    rows = [overview.row(Record(f"{k}.png", "", seconds=-k), False) for k in range(10_000)]
    (tmp_path / "index.html").write_bytes(overview.page(MARKUP, Header(), None, rows))
    page.goto((tmp_path / "index.html").as_uri())
    expect(page.locator("h1")).to_have_text(MARKUP)
    page.get_by_label("Next page").click()
    assert names(page) == [f"{k}.png" for k in range(50, 100)]
    page.get_by_role("button", name="Seconds").click()
    page.get_by_label("Filter").fill("999.")
    assert names(page)[:2] == ["9999.png", "8999.png"]
