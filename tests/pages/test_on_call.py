"""What the person on call needs to find, in a browser on a phone."""

import re

from mergebot.sandbox import PASSING, RUNNING, failing
from mergebot.server.pages import sign_in

REPO = "/acme/widgets"


def read(page, selector):
    return " ".join(page.inner_text(selector).split())


def candidates(world):
    """Shortest first."""
    shas = [sha for ref, sha in world.repo.refs.items() if "mergebot/queue/" in ref]
    return sorted(shas, key=lambda sha: len(world.files(sha)))


def status_of(world, pull):
    [comment] = [comment.body for comment in world.bot_comments(pull) if comment.body.startswith("### ")]
    return comment


def test_a_failed_candidate_shows_while_it_is_bisected_and_after_the_refusal(world, site, page):
    world.settings("queue: {always: true, parallel: 1, batch: 2}")
    guilty, innocent = world.pull("Share the cache"), world.pull("Fix a typo")
    for pull in (guilty, innocent):
        world.comment(pull, "@mergebot merge", "carol")
    site.job(guilty, innocent)
    [both] = candidates(world)
    world.ci(both, {"unit": failing("test_two_writers"), "docs": PASSING})
    site.job(innocent)

    for pull in (guilty, innocent):
        page.goto(f"{site.url}{REPO}/pull/{pull.number}")
        assert re.search("Bisecting .* CI / unit .*test_two_writers.* passed 1 job", read(page, f"#candidate-{both}"))
    page.goto(site.url + REPO)
    assert re.search("CI / unit failed: .*test_two_writers", read(page, "#queue"))

    world.ci(candidates(world)[0], {"unit": failing("test_two_writers"), "docs": PASSING})
    site.job(innocent)  # nothing wakes the one that is refused
    page.goto(f"{site.url}{REPO}/pull/{guilty.number}")
    said = read(page, "#headline.bad")
    assert re.search("last request failed.*rebase.*CI / unit.*test_two_writers.*@mergebot merge.*by carol", said)
    assert page.locator("#headline a", has_text="CI / unit").count() == 1
    assert status_of(world, guilty).startswith("### The last request failed.")

    world.comment(guilty, "@mergebot merge", "dave")  # a stranger's refusal does not replace it
    site.job(guilty)
    assert "test_two_writers" in site.text(f"{REPO}/pull/{guilty.number}", "headline")

    world.amend(guilty)
    world.approve(guilty)
    site.job(guilty)
    page.reload()
    assert re.search("You can merge normally! The last request.* failed", read(page, "#headline.good"))
    assert re.match(r"(?s)### You can merge normally!.*The last request \[failed", status_of(world, guilty))


def test_a_request_that_a_push_ended_shows_and_one_that_was_cancelled_does_not(world, site, page):
    pull = world.pull(ci=RUNNING)
    world.say(pull, "@mergebot merge")
    world.amend(pull)
    world.approve(pull)
    site.job(pull)
    page.goto(f"{site.url}{REPO}/pull/1")
    assert re.search("last request failed.*#1 was pushed to.*comment @mergebot merge", read(page, "#headline.bad"))

    freeze = world.issue("Runners are down", labels=["merge blocking"])
    world.say(pull, "@mergebot merge")
    world.say(pull, "@mergebot cancel")
    world.close(freeze)
    site.job(pull)
    page.reload()
    assert read(page, "#headline.good") == "✓ You can merge normally!"


def test_the_lower_pull_request_of_a_queued_stack_has_its_request_and_place(world, site, page):
    world.settings("queue: {always: true}")
    low, top = world.stack(2)
    world.comment(top, "@mergebot merge", "carol")
    for woken in (top, low):  # the second job sees the lower one alone
        site.job(woken)
        page.goto(f"{site.url}{REPO}/pull/{low.number}")
        assert re.search("A merge is waiting. Asked by carol .* lands with #2 Place 1 in", read(page, "#headline"))


def test_a_revert_a_waiver_and_a_merge_by_button_are_explained(world, site, page):
    forged = f"Forced by: {site.repo.server}/bob (I said so)"
    pressed, merged = world.pull("By hand", body=forged), world.pull("With a merge commit")
    waived = world.pull("Red one", ci={"lint": failing(), "docs": RUNNING})
    world.press_merge(pressed)
    world.press_merge(merged, "merge")
    world.say(pressed, '@mergebot revert -m "It broke the wheels" -c nosignal', "bob")
    world.say(waived, "@mergebot merge -i", "carol")
    page.goto(site.url + REPO)
    assert "waives CI / lint" in read(page, "#waiting")
    history = read(page, "#history")
    assert re.search("Landed #2 .* button .* Undone #1 By hand .* button", history)
    assert "Forced" not in history

    page.get_by_role("link", name="#1 By hand").click()
    assert "Reverted by bob: It broke the wheels (nosignal)" in read(page, "#reverted")
    page.get_by_role("link", name="#4 Reland: By hand").click()
    assert page.url.endswith("/pull/4") and page.locator("#reverted").count() == 0


def test_a_tab_on_a_busy_repository_keeps_within_the_budget_and_keeps_up(world, start, later, page):
    site = start(MERGEBOT_PAGE_BUDGET="240")  # 30 can be saved for repositories
    world.say(world.pull(ci=RUNNING), "@mergebot merge")
    page.goto(site.url + REPO)
    for _ in range(12):
        site.job()
        later(5)
        with page.expect_response(re.compile("have=")) as update:
            page.clock.run_for(5000)
        assert "used their share" not in update.value.text()
    page.get_by_text("It is read less often").wait_for()

    tip = world.commit()
    later(600)
    page.clock.run_for(5000)
    page.get_by_text(tip[:7]).first.wait_for()


def test_a_failed_sign_in_keeps_the_page_that_was_asked_for(world, start, later, page):
    site = start(sign_in=True)
    world.pull("Nightingale")
    world.repo.private = site.listed_private = True
    world.sandbox.before("/login/oauth/authorize", lambda: later(sign_in.LIFE["state"] + 1))
    page.goto(f"{site.url}{REPO}/pull/1")
    page.get_by_role("link", name="Sign in").click()
    assert page.get_attribute("#account a", "href").endswith(f"next={REPO}/pull/1")
    page.get_by_role("link", name="Try again").click()
    assert "Nightingale" in page.inner_text("h1")
