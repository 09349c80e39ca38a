"""The report on paper, as Chromium lays it out."""

import lisbon
import polars as pl

from geolect.views.report import report

A4_PIXELS = {"width": 688, "height": 1016}  # inside the margins


def test_a_long_link_wraps_and_no_block_leaves_half_a_page_empty(browser, fusion):
    link = "https://example.org/" + "x" * 350
    posts = lisbon.posts(60, seed=1).with_columns(text=pl.col("text") + " " + link)
    page = browser.new_page(viewport=A4_PIXELS)
    page.emulate_media(media="print")
    page.set_content(report(fusion, posts, show_posts=True).html)
    boxes = "all => all.map(each => each.getBoundingClientRect().toJSON())"
    cells = page.locator("td, th").evaluate_all(boxes)
    assert max(cell["right"] for cell in cells) <= A4_PIXELS["width"]
    unbroken = page.locator(".whole, tr").evaluate_all(boxes)
    assert max(block["height"] for block in unbroken) < 0.45 * A4_PIXELS["height"]
    page.close()
