"""The page agrees with the server, whatever the network and the player's fingers do."""

import pytest

import fashionsim

pytest.importorskip("playwright")

from playwright.sync_api import expect

from tests.server.clients import eventually
from tests.web.driving import (
    TIMEOUT_MS,
    baselines,
    box,
    button,
    command,
    press,
    rupees,
    settle,
    switch,
    tab,
    visit,
    watch,
)
from tests.web.network import Tap, cut_off, delayed, lose_reply, lose_request, repeat


@pytest.fixture
def server(page, url):
    return Tap(page, url)


def expect_steps(page, server, steps):
    expect(tab(page, "History").locator("tbody tr:has(code)")).to_have_count(steps)
    assert server.steps == steps


def test_a_step_is_played_once_in_every_environment_however_its_request_fares(page, url, server):
    visit(page, url, "drawn")
    for task in ("kirana", "easy", "let_down_bakery", "product_listing_qa", "kiosk"):
        lose_reply(page, "reset")
        switch(page, task)
        press(page, "Example")
        lose_reply(page, "step")
        press(page, "Submit step")
        repeat(page, "step")
        press(page, "Pass")
        expect(page.locator("#rejection")).to_be_hidden()
        expect_steps(page, server, 2)
    lose_request(page, "step", times=2)
    press(page, "Pass")
    lose_reply(page, "step", status=502)
    press(page, "Pass")
    expect_steps(page, server, 4)


def test_while_the_server_is_silent_the_page_says_so_and_keeps_what_is_typed_meanwhile(page, url, server):
    visit(page, url, "kirana")
    box(page, "Order Rice").fill("10")
    with cut_off(page, "step"):
        button(page, "Submit step").click()
        expect(page.locator("#waiting")).to_contain_text("The server does not answer")
        page.keyboard.press("Control+Enter")
        box(page, "Order Milk").fill("4")
        expect(page.locator("#rejection")).to_be_hidden()
    settle(page)
    expect(page.locator("#waiting")).to_be_hidden()
    expect(box(page, "Order Rice")).to_have_value("")
    expect(box(page, "Order Milk")).to_have_value("4")
    expect(box(page, "Order Milk")).to_be_focused()
    expect_steps(page, server, 1)


def test_a_step_that_hangs_is_sent_again_and_its_late_first_copy_plays_nothing(page, url, server):
    visit(page, url, "drawn")
    page.evaluate(
        """() => {
            const timeout = AbortSignal.timeout.bind(AbortSignal);
            AbortSignal.timeout = (milliseconds) => timeout(milliseconds / 50);
        }"""
    )
    hung = []
    page.route("**/step", lambda route: hung.append(route.request.post_data_json), times=1)
    press(page, "Pass")
    assert server.ask("step", *hung).status_code == 200
    expect_steps(page, server, 1)


def test_a_page_that_is_behind_catches_up_and_a_late_step_misses_the_next_episode(page, url, server):
    visit(page, url, "easy")
    server.ask("step", {"action": {"action": "order", "product": "Product_A", "quantity": 3}})
    press(page, "Pass")
    expect(page.locator("#rejection")).to_contain_text("The page has caught up")
    expect_steps(page, server, 1)
    earlier = server.session
    switch(page, "hard")
    latest, server.session = server.session, earlier
    server.ask("step", {"action": {"action": "noop"}, "expected_step": 0})
    server.session = latest
    assert server.steps == 0


def test_a_double_press_plays_one_step_even_if_the_reply_comes_between(page, url, server):
    visit(page, url, "kirana")
    # The browser is told when each press was, so a busy machine cannot stretch the gap.
    devtools, now = page.context.new_cdp_session(page), page.evaluate("Date.now() / 1000")

    def click(place, count, at):
        for kind in ("mousePressed", "mouseReleased"):
            event = {"type": kind, "button": "left", "clickCount": count, "timestamp": at}
            devtools.send("Input.dispatchMouseEvent", event | place)

    def tap(place, count, at):
        for kind, points in {"touchStart": [place], "touchEnd": []}.items():
            devtools.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points, "timestamp": at})

    for steps, (gesture, name) in enumerate([(click, "Submit step"), (click, "Pass"), (tap, "Pass")], 1):
        edges = button(page, name).bounding_box()
        place = {"x": edges["x"] + 20, "y": edges["y"] + 10}
        gesture(place, 1, now + steps)
        expect(page.locator("#clock")).to_have_text(f"Day {1 + 3 * steps} of 30")
        settle(page)
        gesture(place, 2, now + steps + 0.2)
        settle(page)
        assert server.steps == steps
    button(page, "Pass").focus()
    for _ in range(3):
        page.keyboard.down("Enter")
        settle(page)
    expect_steps(page, server, 4)


def test_an_episode_that_is_gone_is_said_to_be_and_can_be_brought_back(page, url, server):
    visit(page, url, "kirana", seed=7)
    box(page, "Order Rice").fill("10")
    press(page, "Submit step")
    standing, gone = page.locator("#standing").inner_text(), page.locator("#gone")
    box(page, "Price of Milk").fill("34")
    with delayed(page, "quote"):  # Or the quote of that price might be the first to find out.
        server.ask("close", {})
        watch(page, "heuristic", "At once")
        expect(gone).to_contain_text("This episode is gone")
    assert server.ask("grade").status_code == 409
    press(page, "Replay its 1 step")
    expect(gone).to_be_hidden()
    expect(page.locator("#standing")).to_have_text(standing)
    expect(box(page, "Price of Milk")).to_have_value("34")
    assert server.steps == 1

    expired = {"status": 410, "json": {"detail": "this session expired", "code": "SESSION_ERROR"}}
    page.route("**/steps?*", lambda route: route.fulfill(**expired), times=1)
    tab(page, "Console")
    expect(command(page, "state")).to_contain_text("This episode is gone")
    press(page, "Start kirana again, seed 7")
    press(page, "Start it")
    state = server.ask("state").json()
    assert (state["task_name"], state["seed"], state["step_count"]) == ("kirana", 7, 0)

    watch(page, "heuristic", "Slow")
    server.ask("close", {})
    expect(gone).to_be_visible()
    expect(button(page, "Stop")).to_be_disabled()


def test_steps_that_can_be_replayed_are_never_dropped_unasked_and_keep_their_player(page, url, server):
    visit(page, url, "let down")
    gone, dialog = page.locator("#gone"), page.get_by_role("dialog")
    press(page, "Pass")
    box(page, "Pace").locator(":checked").evaluate("(pace) => (pace.value = 60000)")
    press(page, "Watch")
    expect(page.locator("#clock")).to_have_text("Day 2 of 3")
    press(page, "Stop")
    box(page, "Price").check()
    box(page, "New price").fill("5")
    server.ask("close", {})
    tab(page, "Console")
    expect(command(page, "state")).to_contain_text("replay its steps")

    def refuse():
        expect(dialog).to_contain_text("the 2 steps that can be replayed")
        press(page, "Go back")

    box(page, "Command").fill("reset")
    page.keyboard.press("Enter")
    refuse()
    box(page, "Task").select_option("easy")
    for name in ("Reset", "Watch", "Start let down again, seed 0"):
        press(page, name)
        refuse()

    def at_the_second_step(interrupt):
        page.unroute("**/step")
        page.route(
            "**/step",
            lambda route: (
                interrupt(route) if route.request.post_data_json["expected_step"] else route.continue_()
            ),
        )

    at_the_second_step(lambda route: (server.ask("close", {}), route.continue_()))
    press(page, "Replay its 2 steps")
    expect(page.locator("#clock")).to_have_text("Day 1 of 3")
    at_the_second_step(lambda route: route.fulfill(status=500))
    button(page, "Replay its 2 steps").press("Enter")
    expect(gone).to_contain_text("It has played 1 of 2 steps")
    press(page, "Reset")
    refuse()
    page.unroute("**/step")
    press(page, "Replay the remaining 1 step")
    expect(gone).to_be_hidden()
    expect(box(page, "New price")).to_have_value("5")
    expect_steps(page, server, 2)
    press(page, "Reset")
    expect(dialog).to_contain_text("the 1 step that you played")
    press(page, "Go back")
    press(page, "Pass")
    assert "This episode" in baselines(page)


def test_an_order_that_played_in_spite_of_an_error_is_not_left_to_be_sent_again(page, url, server):
    visit(page, url, "kirana")
    rice = box(page, "Order Rice")
    rice.fill("10")
    lose_reply(page, "step", status=500)
    press(page, "Submit step")
    expect(rice).to_have_value("")
    expect(page.locator("#rejection")).to_be_hidden()

    # This time the page learns of it only later.
    rice.fill("11")
    lose_reply(page, "step", status=500)
    lose_reply(page, "steps", status=500)
    press(page, "Submit step")
    expect(rice).to_have_value("11")
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(rice).to_have_value("")
    expect_steps(page, server, 2)


def test_watch_plays_the_task_that_the_picker_shows(page, url, server):
    visit(page, url, "kirana")
    press(page, "Pass")
    box(page, "Task").select_option("easy")
    watch(page, "pass", "At once")
    press(page, "Start it")
    expect(page.locator("#clock")).to_have_text("Day 10 of 10", timeout=TIMEOUT_MS)
    assert server.ask("state").json()["task_name"] == "easy"

    switch(page, "kirana")
    press(page, "Pass")
    box(page, "Task").select_option("easy")
    tab(page, "Console")
    command(page, "watch heuristic")
    expect(box(page, "Task")).to_have_value("kirana")
    expect(box(page, "Policy")).to_have_value("heuristic")


def test_a_run_that_the_page_loses_sight_of_ends_with_the_right_totals(page, url, server):
    env = fashionsim.make("kirana")
    observation, play = env.reset(0), env.player("heuristic")
    while not observation.done:
        observation = env.step(play(observation))

    visit(page, url, "kirana")
    lose_reply(page, "live/start")
    lose_request(page, "rivals")
    with cut_off(page, "steps"):
        box(page, "Pace").select_option(label="At once")
        button(page, "Watch").click()
        expect(page.locator("#waiting")).to_contain_text("The server does not answer", timeout=TIMEOUT_MS)
        eventually(lambda: server.ask("state").json()["done"])
    assert baselines(page)["This episode"] == rupees(env.grade()["profit"])
    expect(page.locator("#total")).to_have_text(f"{round(env.grade()['return'], 3):g}")
    expect(page.locator("#trouble")).to_be_hidden()
    expect_steps(page, server, 10)


def test_stop_just_after_the_end_keeps_the_result(page, url, server):
    visit(page, url, "let down")
    with delayed(page, "live/stop") as sent:
        with delayed(page, "steps"):
            watch(page, "pass", "At once")
            eventually(lambda: server.ask("state").json()["done"])
            button(page, "Stop").click()
            sent()
        expect(page.locator("#grade")).to_be_visible()
    settle(page)
    button(page, "Stop").click(force=True)
    settle(page)
    expect(page.locator("#grade")).to_be_visible()
    expect_steps(page, server, 3)


def test_stop_answers_while_six_copies_of_the_page_watch(page, url):
    """Frames share the browser's six connections as tabs do, and open much faster."""
    visit(page, url, "drawn")
    page.evaluate(
        """() => [1, 2, 3, 4, 5].map(() => document.body.append(
            Object.assign(document.createElement("iframe"), {src: location.href})))"""
    )
    copies = [page, *(page.frame_locator("iframe").nth(at) for at in range(5))]
    for copy in copies:
        expect(copy.locator("#title")).to_have_text("drawn", timeout=TIMEOUT_MS)
        # A step a minute, so that every run is still going at the end.
        copy.locator("#pace :checked").evaluate(
            "(pace) => { pace.value = 60000; pace.form.requestSubmit(); }"
        )
    for copy in copies:
        expect(copy.locator("#badges")).to_contain_text("heuristic is playing")
    press(page, "Stop")
    expect(button(page, "Pass")).to_be_enabled()
    expect(copies[-1].locator("#badges")).to_contain_text("heuristic is playing")
