"""The page and the report in headless Chromium."""

import asyncio
import io

import httpx
import lisbon
import numpy as np
import polars as pl
import pytest
from PIL import Image

playwright = pytest.importorskip("playwright.sync_api", reason="needs playwright")
fastapi = pytest.importorskip("fastapi", reason="needs the serve extra")

import geolect  # noqa: E402
from geolect.geo.sphere import distance_km  # noqa: E402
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
# Draws a radius on an empty white map of the whole world, and says which points it tints.
TINTED = """async ([best, points]) => {
  const [{ MapView }, { toY }] = await Promise.all([import("./map.js"), import("./geometry.js")]);
  const canvas = document.body.appendChild(document.createElement("canvas"));
  canvas.style = "width: 1440px; height: 1440px";
  const setting = { home: [-85, -180, 85, 180], sea: "#fff", dots: [], landmarks: [] };
  new MapView(canvas, setting, { rest() {}, tiles() {} }).show({ best });
  for (const frame of [1, 2, 3]) await new Promise(requestAnimationFrame);
  const { data } = canvas.getContext("2d").getImageData(0, 0, 1440, 1440);
  const at = ([lat, lon]) => Math.round(720 - 4 * toY(lat)) * 1440 + 720 + 4 * lon;
  return points.map((point) => data[4 * at(point)] < 250);
}"""


@pytest.fixture
def visit(browser):
    """Open a page that must log no error, and ask for nothing but itself and `allowed`."""
    faults, pages = [], []

    def open_page(address, allowed=(), failing=False, **options):
        page = browser.new_page(**options)
        own = (address, "data:", *allowed)
        page.on("request", lambda asked: asked.url.startswith(own) or faults.append(asked.url))
        if not failing:  # the browser logs each request that fails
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


def wait_until(page, read, condition):
    """Poll from outside, because the page's policy forbids evaluating strings within it."""
    for _ in range(300):
        if condition(read()):
            return
        page.wait_for_timeout(100)
    pytest.fail(f"the page stays at {read()}")


def wait_for_summit(page, condition):
    wait_until(page, lambda: page.evaluate(SUMMIT), lambda summit: condition(*summit))


def test_type_locate_and_click_a_word(visit, address, fusion):
    page, text = visit(address), "the aquarium, not the tower: aquarium today"
    page.get_by_label("Type a post").fill("coffee aquarium")
    page.get_by_role("button", name="Locate").click()
    lat, lon = fusion.predict(["coffee aquarium"])[0]
    expect(page.locator("#details")).to_contain_text(f"{lat:.4f}, {lon:.4f}\nWithin")
    expect(page.locator("#candidates li").first).to_contain_text("%")
    wait_for_summit(page, lambda x, y: abs(x - 0.5) < 0.1 > abs(y - 0.5))
    page.get_by_role("button", name="Show the whole area").click()
    wait_for_summit(page, lambda x, y: x > 0.7 and y < 0.45)
    words = page.locator("#words button")
    assert len(set(words.evaluate_all("all => all.map(word => word.style.background)"))) == 2

    page.get_by_label("Type a post").fill(text)
    words.filter(has_text="tower").click()
    expect(page.locator("#shown-word")).to_have_text("tower")
    page.get_by_role("button", name="Show the whole area").click()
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
    for _ in range(3):
        page.keyboard.press("ArrowLeft")
    wait_for_summit(page, lambda x, _: x > 0.65)
    page.keyboard.press("0")
    wait_for_summit(page, lambda x, _: x < 0.3)


def test_a_long_post_is_located_whole_and_its_words_are_one_stop(visit, address, fusion):
    page, text = visit(address), " ".join([*(f"w{number}" for number in range(4400)), "airport"])
    page.keyboard.insert_text(text)
    lat, lon = fusion.predict([text])[0]
    expect(page.locator("#details")).to_contain_text(f"{lat:.4f}, {lon:.4f}")
    expect(page.locator("#words-heading")).to_contain_text("of 4,401")
    page.locator("#words button").first.focus()
    page.keyboard.press("End")
    expect(page.locator("#words button:focus")).to_have_text("airport")
    page.keyboard.press("ArrowLeft")
    page.keyboard.press("Tab")
    expect(page.locator("#candidates button").first).to_be_focused()


def test_back_returns_from_a_word_and_from_another_page(visit, address):
    page = visit(address)
    page.keyboard.type("the tower\n")
    page.locator("#words button", has_text="tower").click()
    expect(page.locator("#showing")).to_be_visible()
    page.go_back()
    expect(page.locator("#showing")).to_be_hidden()
    page.get_by_role("link", name="JSON API").click()
    page.go_back()
    expect(page.get_by_label("Type a post")).to_have_value("the tower")
    expect(page.locator("#words button")).to_have_text(["the", "tower"])
    assert "tower" not in page.url


@pytest.fixture(scope="module")
def world(serving):
    """The generated city's spots, each moved to another continent."""
    cities = [(35.7, 139.7), (-23.5, -46.6), (51.5, -0.1), (40.7, -74), (-6.2, 106.8)]
    posts = lisbon.posts(1500)
    points = np.array([cities[list(lisbon.SPOTS).index(spot)] for spot in posts["district"]])
    points += np.random.default_rng(0).normal(0, 1, points.shape)
    model = geolect.create("fusion").fit(posts["text"], points, authors=posts["author"])
    return serving(create_app(model))


@pytest.mark.parametrize(
    ("lat", "lon", "km"), [(-15, -47, 18_500), (44, -99, 14_000), (60, 170, 6000), (0, 179, 2000)]
)
def test_the_tint_covers_just_what_the_radius_holds(visit, world, lat, lon, km):
    points = [[y, x] for y in range(-70, 71, 10) for x in range(-175, 180, 10)]
    tinted = visit(world).evaluate(TINTED, [{"lat": lat, "lon": lon, "km": km}, points])
    off = distance_km(np.array(points), [lat, lon]) - km
    assert np.array_equal(np.array(tinted)[abs(off) > 200], off[abs(off) > 200] < 0)


def test_on_a_phone_the_answer_is_in_view_and_the_map_comes_close(visit, world):
    page = visit(world, viewport={"width": 360, "height": 640}, is_mobile=True, has_touch=True)

    def is_close(request):
        view = request.post_data_json if request.url.endswith("surface") else None
        return bool(view) and 100 < view["west"] < 139.7 < view["east"] < 180

    with page.expect_request(is_close):
        page.get_by_label("Type a post").fill("tower")
    expect(page.locator("#details")).to_contain_text("Japan")
    for part in ("#text", "#guess", "#map"):
        expect(page.locator(part)).to_be_in_viewport(ratio=0.95)
    page.get_by_label("Type a post").fill("coffee")
    expect(page.locator("#details")).to_contain_text("% of the globe")


def test_a_profile_has_a_field_where_the_model_reads_one(visit, serving, address, with_profiles):
    expect(visit(address).get_by_label("Profile location")).to_have_count(0)
    page = visit(serving(create_app(with_profiles)))
    page.get_by_label("Type a post").fill("the coffee")
    page.get_by_label("Profile location").fill("the airport")
    lat, lon = with_profiles.predict(["the coffee"], also={"profile_location": ["the airport"]})[0]
    expect(page.locator("#details")).to_contain_text(f"{lat:.4f}, {lon:.4f}")
    page.locator("#words button", has_text="the").last.click()
    expect(page.locator("#words [aria-pressed=true]")).to_have_count(1)
    page.reload()
    expect(page.get_by_label("Profile location")).to_have_value("the airport")


def test_a_post_from_elsewhere_is_called_so(visit, address):
    page = visit(address)
    for text, headline in (
        ("coffee at the tower", "Near"),
        ("Snow in Prague, Czechia", "Probably from elsewhere"),
    ):
        page.get_by_label("Type a post").fill(text)
        expect(page.locator("#town")).to_contain_text(headline)
        expect(page.locator("#details")).to_contain_text("Chance that it is from the model's area")


def test_the_gazetteer_shows_the_place_named_or_plainly_none(visit, serving):
    page = visit(serving(create_app(geolect.load("gazetteer"))))
    page.get_by_role("button", name="Paiporta is under water").click()
    expect(page.locator("#town")).to_have_text("“Paiporta”")
    expect(page.locator("#about")).to_contain_text("which may not be where it was written")
    wait_for_summit(page, lambda x, y: abs(x - 0.5) < 0.02 > abs(y - 0.5))
    page.get_by_label("Type a post").fill("Floods across Spain")
    expect(page.locator("#candidates span").first).to_have_text("Spain")
    page.get_by_label("Type a post").fill("so tired")
    expect(page.locator("#town")).to_have_text("No place")
    wait_for_summit(page, lambda x, _: np.isnan(x))
    expect(page.get_by_text("training posts")).to_have_count(0)


class Proxy:
    """A reverse proxy on loopback that serves `upstream` under /geo/, or hangs, or has none."""

    def __init__(self, serving, upstream):
        self.upstream, self.hangs, app = upstream, False, fastapi.FastAPI()
        app.api_route("/geo/{path:path}", methods=["GET", "POST"])(self.forward)
        self.address = serving(app) + "/geo/"

    async def forward(self, path: str, request: fastapi.Request):
        body = await request.body()
        while self.hangs and not await request.is_disconnected():
            await asyncio.sleep(0.05)
        if self.upstream is None:
            return fastapi.Response("<h1>Bad Gateway</h1>", 502, media_type="text/html")
        async with httpx.AsyncClient(trust_env=False, verify=False, timeout=60) as client:
            answer = await client.request(
                request.method, f"{self.upstream}/{path}", content=body, headers=request.headers
            )
        return fastapi.Response(answer.content, answer.status_code, answer.headers)


@pytest.mark.parametrize("fault", ["stopped", "suspended", "unreachable"])
def test_a_lost_server_is_an_error_until_it_is_back(visit, serving, address, fault):
    proxy = Proxy(serving, address)
    page = visit(proxy.address, failing=True)
    page.clock.install()  # so that the test need not sit through the page's pauses
    page.reload()
    page.keyboard.type("tower\n")
    expect(page.locator("#words")).to_have_text("tower")

    proxy.upstream, proxy.hangs = None if fault == "stopped" else address, fault == "suspended"
    page.context.set_offline(fault == "unreachable")
    page.get_by_label("Type a post").fill("airport")
    if fault == "suspended":
        expect(page.get_by_text("Locating…")).to_be_visible()
        page.clock.run_for(8000)
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
    for part in ("#guess", "#words", "#busy"):
        expect(page.locator(part)).to_be_hidden()

    proxy.upstream, proxy.hangs = address, False
    page.context.set_offline(False)
    page.clock.fast_forward(2000)
    expect(page.locator("#words")).to_have_text("airport")
    expect(page.locator("#problem")).to_be_hidden()


def test_the_page_follows_a_restart_with_another_model(visit, serving, address, world):
    proxy = Proxy(serving, address)
    page = visit(proxy.address)
    page.keyboard.type("tower\n")
    expect(page.locator("#details")).to_contain_text("Portugal")
    proxy.upstream = world
    expect(page.locator("#about")).to_contain_text("around the world")
    expect(page.locator("#details")).to_contain_text("Japan")


def test_on_a_phone_markup_stays_text_and_nothing_overflows(visit, address):
    page = visit(address, viewport={"width": 360, "height": 700}, is_mobile=True, has_touch=True)
    page.get_by_label("Type a post").fill(f"{lisbon.MARKUP} {'long' * 40} castle")
    page.locator("#words button", has_text="long").tap()
    expect(page.locator("#words")).to_contain_text("<script>")
    expect(page.locator("#map")).to_be_in_viewport()
    assert page.locator("main img, main script").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def has_names_in_green(page):
    """From a screenshot, because another server's tiles make a canvas unreadable to scripts."""
    picture = Image.open(io.BytesIO(page.locator("#map").screenshot())).convert("RGB")
    return bool((np.abs(np.array(picture) - (0x2F, 0x6B, 0x57)).sum(axis=2) < 20).any())


def test_street_tiles_come_from_the_chosen_server_or_give_way(visit, serving, fusion):
    tile, tiles, status = io.BytesIO(), fastapi.FastAPI(), 503
    Image.new("RGB", (256, 256)).save(tile, "png")

    @tiles.get("/{z}/{x}/{y}")
    def serve_tile():
        return fastapi.Response(tile.getvalue() if status == 200 else b"", status)

    source = serving(tiles)
    app = create_app(fusion, tiles=source + "/{z}/{x}/{y}", tile_credit="<b> © OpenStreetMap")
    page = visit(serving(app), [source], failing=True)
    expect(page.locator("#legend small")).to_contain_text("<b> ©")
    link = page.get_by_role("link", name="OpenStreetMap")
    expect(link).to_have_attribute("href", "https://www.openstreetmap.org/copyright")
    expect(page.get_by_text("tiles did not load")).to_be_visible()
    wait_until(page, lambda: has_names_in_green(page), bool)

    status = 200
    page.get_by_label("Streets").uncheck()
    page.get_by_label("Streets").check()
    wait_until(page, lambda: has_names_in_green(page), lambda written: not written)
    expect(page.get_by_text("tiles did not load")).to_be_hidden()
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
    assert page.get_by_text(lisbon.MARKUP).count() >= 120  # each text and author, and the labels
    assert page.evaluate("document.documentElement.scrollWidth") == 360
