"""The page and the report in headless Chromium."""

import io

import lisbon
import polars as pl
import pytest
from PIL import Image

playwright = pytest.importorskip("playwright.sync_api", reason="needs playwright")
fastapi = pytest.importorskip("fastapi", reason="needs the serve extra")

from geolect.views.report import report  # noqa: E402
from geolect.views.server import create_app  # noqa: E402

expect = playwright.expect
expect.set_options(timeout=20_000)

# The middle of the pixels in the surface's darkest colour, as shares of the canvas.
SUMMIT = """() => {
  const { data, width, height } = map.getContext("2d").getImageData(0, 0, map.width, map.height);
  let [x, y, n] = [0, 0, 0];
  for (let at = 0; at < data.length; at += 4) {
    if (data[at] > 150 && data[at] < 200 && data[at + 1] < 70) {
      [x, y, n] = [x + ((at / 4) % width), y + at / 4 / width, n + 1];
    }
  }
  return [x / n / width, y / n / height];
}"""


@pytest.fixture
def visit(browser):
    """Open a page that must log no error, and ask for nothing but itself and `allowed`."""
    faults, pages = [], []

    def open_page(address, allowed=(), **options):
        page = browser.new_page(**options)
        own = (address, "data:", *allowed)
        page.on("request", lambda asked: asked.url.startswith(own) or faults.append(asked.url))
        page.on("console", lambda said: said.type == "error" and faults.append(said.text))
        page.on("pageerror", lambda error: faults.append(error.message))
        page.goto(address)
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        assert page.evaluate("window.ran") is None
        page.close()
    assert faults == []


@pytest.fixture(scope="module")
def address(serving, fusion):
    return serving(create_app(fusion))


def wait_for_summit(page, condition):
    """Poll from outside, because the page's policy forbids evaluating strings within it."""
    for _ in range(300):
        if condition(*page.evaluate(SUMMIT)):
            return
        page.wait_for_timeout(100)
    pytest.fail(f"the surface's summit stays at {page.evaluate(SUMMIT)}")


def test_type_locate_and_click_a_word(visit, address, fusion):
    page, text = visit(address), "the aquarium, not the tower: aquarium today"
    page.get_by_label("Type a post").fill("coffee aquarium")
    page.get_by_role("button", name="Locate").click()
    lat, lon = fusion.predict(["coffee aquarium"])[0]
    expect(page.locator("#details")).to_contain_text(f"{lat:.4f}, {lon:.4f} · within")
    expect(page.locator("#candidates li").first).to_contain_text("%")
    wait_for_summit(page, lambda x, y: x > 0.7 and y < 0.45)
    words = page.locator("#words button")
    assert len(set(words.evaluate_all("all => all.map(word => word.style.background)"))) == 2

    page.get_by_label("Type a post").fill(text)
    words.filter(has_text="tower").click()
    expect(page.locator("#shown-word")).to_have_text("tower")
    wait_for_summit(page, lambda x, y: x < 0.3 and y > 0.55)


def test_the_keyboard_is_enough(visit, address):
    page = visit(address)
    expect(page.get_by_label("Type a post")).to_be_focused()
    page.keyboard.type("tower\n")
    expect(page.locator("#words button")).to_have_text("tower")
    for _ in range(page.locator("form button").count() + 1):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#showing")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.locator("#showing")).to_be_hidden()
    for _ in range(page.locator("#candidates button").count() + 2):
        page.keyboard.press("Tab")
    expect(page.locator("#map")).to_be_focused()
    for _ in range(4):
        page.keyboard.press("ArrowLeft")
    wait_for_summit(page, lambda x, _: x > 0.4)
    page.keyboard.press("0")
    wait_for_summit(page, lambda x, _: x < 0.3)


def test_on_a_phone_markup_stays_text_and_nothing_overflows(visit, address):
    page = visit(address, viewport={"width": 360, "height": 700}, is_mobile=True, has_touch=True)
    page.get_by_label("Type a post").fill(f"{lisbon.MARKUP} {'long' * 40} castle")
    page.locator("#words button", has_text="long").tap()
    expect(page.locator("#words")).to_contain_text("<script>")
    expect(page.locator("#map")).to_be_in_viewport()
    assert page.locator("main img, main script").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_street_tiles_come_from_the_chosen_server(visit, serving, fusion):
    tile, tiles = io.BytesIO(), fastapi.FastAPI()
    Image.new("RGB", (256, 256)).save(tile, "png")
    tiles.get("/{z}/{x}/{y}")(lambda: fastapi.Response(tile.getvalue(), media_type="image/png"))
    source = serving(tiles)
    page = visit(serving(create_app(fusion, tiles=source + "/{z}/{x}/{y}")), [source])
    with page.expect_request(f"{source}/14/7775/6278"):  # the middle of the generated city
        page.get_by_role("button", name="Zoom in").click()
    expect(page.get_by_label("Streets")).to_be_checked()


def test_a_report_opens_and_markup_stays_text(visit, fusion, tmp_path):
    marked = pl.lit(lisbon.MARKUP)
    posts = lisbon.posts(60, seed=1).with_columns(
        text=marked, author=marked, district="\x1b" + marked
    )
    made = report(fusion, posts, show_posts=True)
    made.save(tmp_path / "report.html")
    page = visit((tmp_path / "report.html").as_uri(), viewport={"width": 360, "height": 700})
    drawn = page.locator("img").evaluate_all("all => all.map(image => image.naturalWidth > 0)")
    assert drawn == [True] * len(made.charts)
    expect(page.get_by_text(lisbon.MARKUP)).to_have_count(120)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
