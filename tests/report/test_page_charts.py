"""The board's charts, in headless Chromium."""

import pytest

from tests.report.browser import chart, drag, expect, figure, spot, zoom_in_address
from tests.report.fake_runs import fake_run

pytestmark = pytest.mark.slow


def drawn_points(chart):
    lines = chart.locator(".line").evaluate_all("lines => lines.map((line) => line.getAttribute('points'))")
    return [[tuple(map(float, point.split(","))) for point in line.split()] for line in lines]


def touch(page, *moments):
    """Each moment has the places of the fingers. They are lifted after the last."""
    session = page.context.new_cdp_session(page)
    for number, fingers in enumerate([*moments, []]):
        kind = "touchStart" if number == 0 else "touchMove" if fingers else "touchEnd"
        points = [{"x": x, "y": y, "id": finger} for finger, (x, y) in enumerate(fingers)]
        if not fingers:  # Chromium takes a finger that is lifted in motion as a fling, which swallows the next tap
            page.wait_for_timeout(200)
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})


def test_hovering_marks_the_nearest_point_and_gives_its_exact_step_and_value(page, board):
    fake_run("runs/sparse", [10, 123.4567, 30, 40], steps=166_667)
    fake_run("runs/ended", [1, 2])
    page.goto(board)
    curves, tip = chart(page), page.locator("#tip")
    page.mouse.move(*spot(curves, 0.58))
    expect(tip.locator("div > :not(i)")).to_have_text(["sparse", "123.4567", "step 333,334"])
    marker = curves.locator(".marker")
    assert [float(marker.get_attribute(key)) for key in ("cx", "cy")] == pytest.approx(
        drawn_points(curves.locator('[data-line="sparse"]'))[0][1], abs=0.1
    )
    page.get_by_label("Smooth").fill("0.5")
    page.mouse.move(*spot(curves, 0.57))
    expect(tip.locator("div > :not(i)")).to_have_text(["sparse", "123.4567", "step 333,334 · smoothed 85.64"])


def test_a_long_curve_says_that_it_is_averaged_and_zooming_shows_its_own_points(page, board):
    fake_run("runs/long", [number % 7 for number in range(1, 3001)])
    page.goto(board)
    chart(page).press("Home")
    expect(page.locator("#tip")).to_contain_text("mean of 10 points near step 550")
    page.goto(f"{board}#zoom=100000,101000")
    expect(chart(page).locator("[data-line] circle")).to_have_count(13)  # with a neighbour on each side
    page.mouse.move(*spot(chart(page), 0.5))
    expect(page.locator("#tip div > :not(i)")).to_have_text(["long", str(1005 % 7), "step 100,500"])


def test_the_address_holds_the_whole_view(page, board):
    for number, name in enumerate(("first", "second", "third")):
        fake_run(f"runs/{name}", [number + 1, 10, 100, 1000])
    page.goto(board)
    page.get_by_label("first").uncheck()  # the others keep their colours, which a fresh page would not give them
    page.get_by_label("Horizontal axis").select_option("train_iter")
    expect(chart(page).locator(".x-ticks text").last).to_have_text("4")
    page.get_by_label("Smooth").fill("0.3")
    page.get_by_label("Filter metrics").fill("return")
    drag(page, chart(page), 0.2, 0.8)
    figure(page).get_by_role("button", name="log").click()
    assert zoom_in_address(page) == pytest.approx([1.6, 3.4], abs=0.01)
    address, drawing = page.evaluate("location.href"), chart(page).locator("[data-line]")
    points = drawing.locator(".line").first.get_attribute("points")

    def expect_the_same_view():
        expect(drawing).to_have_count(2)
        expect(drawing.locator(".line").first).to_have_attribute("points", points)
        expect(drawing.locator(".line").first).to_have_attribute("style", "stroke: var(--colour-1);")
        expect(page.get_by_label("Filter metrics")).to_have_value("return")

    page.reload()
    expect_the_same_view()
    page.goto(f"{board}#tab=compare&run=first")  # as when it is pasted into an open tab, this loads no page
    expect(page.locator('[data-card="runs"] tbody tr')).to_have_count(1)
    page.goto(address)
    expect_the_same_view()


def test_the_keyboard_gives_values_and_zooms(page, board):
    fake_run("runs/run", [5, 6, 7, 8, 9])
    page.goto(board)
    chart(page)
    figure(page).get_by_role("link", name="CSV").press("Tab")
    for key in ("ArrowRight", "ArrowRight", "ArrowRight", "+"):
        page.keyboard.press(key)
    expect(page.locator("#tip div > :not(i)")).to_have_text(["run", "7", "step 300"])
    assert zoom_in_address(page) == [200, 400]
    page.keyboard.press("End")
    expect(page.locator("#tip div > :not(i)")).to_have_text(["run", "9", "step 500"])
    assert zoom_in_address(page) == [300, 500]
    page.keyboard.press("0")
    assert zoom_in_address(page) is None


def test_touch_gives_values_and_zooms(page, board):
    fake_run("runs/run", [5, 6, 7, 8, 9])
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(board)
    curves, reset = chart(page), page.get_by_role("button", name="Reset zoom")
    page.touchscreen.tap(*spot(curves, 0.7))
    expect(page.locator("#tip")).to_be_visible()
    expect(page.locator("#tip div > :not(i)")).to_have_text(["run", "8", "step 400"])
    touch(page, *([spot(curves, 0.5 - gap), spot(curves, 0.5 + gap)] for gap in (0.2, 0.3, 0.4)))
    expect(reset).to_be_visible()
    assert zoom_in_address(page) == pytest.approx([200, 400], abs=5)
    reset.tap()
    expect(reset).to_be_hidden()
    touch(page, *([spot(curves, share)] for share in (0.25, 0.4, 0.5)))
    expect(reset).to_be_visible()
    assert zoom_in_address(page) == pytest.approx([200, 300], abs=5)


def test_zooming_between_two_points_shows_the_line_between_them(page, board):
    fake_run("runs/run", [0, 1000], steps=10_000)
    page.goto(board)
    drag(page, chart(page), 0.4, 0.6)
    expect(chart(page).locator(".y-ticks text")).to_have_text(["400", "450", "500", "550", "600"])
    (((first, _), (last, _)),) = drawn_points(chart(page))
    assert first < 0 and last > chart(page).bounding_box()["width"]


def test_the_ticks_of_an_axis_are_round_and_alike(page, board):
    fake_run("runs/run", [1, 2, 3, 4, 5, 6], steps=20_000)
    page.goto(f"{board}#zoom=1000,12000")
    ticks = chart(page).locator(".x-ticks text")
    expect(ticks).to_have_text([f"{count}K" for count in range(1, 13)])
    page.goto(f"{board}#axis=seconds&zoom=110,310")
    expect(ticks).to_have_text(["2 min", "2 min 30 s", "3 min", "3 min 30 s", "4 min", "4 min 30 s", "5 min"])


def test_a_log_scale_leaves_a_gap_at_negative_values_and_says_so(page, board):
    fake_run("runs/run", [1, 10, -5, 0, 10, 100])
    page.goto(f"{board}#log=eval/return_mean")
    lines = drawn_points(chart(page))
    assert [len(line) for line in lines] == [2, 2] and lines[0][1][1] == lines[1][0][1]
    expect(figure(page)).to_contain_text("leaves out 2 values of 0 or less")
