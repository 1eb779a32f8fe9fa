"""What the person on call needs to find, in a browser on a phone."""

import re
from functools import partial

import pytest

from mergebot.core.model import Repo
from mergebot.sandbox import PASSING, RUNNING, Scenario, failing
from mergebot.sandbox.checks import Result
from mergebot.server.pages import sign_in, trunk_view
from mergebot.server.services import Installed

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


def test_a_red_trunk_comes_first_with_all_that_a_revert_needs(world, site, page):
    pull = world.pull("Move exports", author="carol")
    world.say(pull, "@mergebot merge")
    broke = world.sha()
    world.ci(world.trunk, failing("test_upload"))
    world.commit(ci=failing("test_upload"))
    page.goto(site.url + REPO)

    assert re.search(
        f"CI / test fails on trunk .*test_upload.* {broke[:7]} #1 Move exports by carol To revert it",
        read(page, "#breakages"),
    )
    assert "/job/" in page.get_by_role("link", name="Log").get_attribute("href")
    paste = page.locator(".paste")
    assert paste.bounding_box()["y"] + paste.bounding_box()["height"] < page.viewport_size["height"]
    line = paste.inner_text()
    assert line.endswith("-c landrace")  # the job had passed on the pull request
    page.click("#breakages a.title")
    assert re.search("This may have broken trunk: CI / test .*test_upload", read(page, "#breakages"))
    assert "is red: 1 breakage" in site.text("/")

    assert "Reverted" in world.say(pull, line, "bob")


def test_the_culprits_page_says_that_it_broke_trunk_and_its_neighbours_does_not(world, site):
    world.settings("trunk: {on_break: report}")
    parent, pull, later = world.sha(), world.pull(), world.pull()
    for landing in (pull, later):
        world.say(landing, "@mergebot merge")
        world.ci(world.trunk, failing("test_upload"))
    world.settle()
    while running := [run for run in world.repo.runs.values() if not run.conclusion]:
        for run in running:
            world.finish(run, PASSING if run.sha == parent else failing("test_upload"))
        world.settle()

    assert re.search("This broke trunk: .*test_upload.* Issue #3", site.text(f"{REPO}/pull/1", "breakages"))
    assert "test_upload" not in site.text(f"{REPO}/pull/2")


def test_a_second_break_in_a_job_is_not_laid_on_a_pull_request_that_is_reverted(world, site, page):
    first, second = world.pull("Break the upload"), world.pull("Break the parser")
    for pull, tests in ((first, ["test_upload"]), (second, ["test_upload", "test_parser"])):
        world.say(pull, "@mergebot merge")
        world.ci(world.trunk, failing(*tests))
    world.say(first, '@mergebot revert -m "It broke the upload" -c nosignal', "bob")
    page.goto(site.url + REPO)
    assert re.search("test_upload.*#1 Break the upload by alice, already reverted in \\w+$", read(page, "#breakages"))

    world.ci(world.trunk, failing("test_parser"))
    site.job()
    page.reload()
    said = read(page, "#breakages")
    assert re.search("test_parser.*#2 Break the parser", said) and "upload" not in said


def test_ci_that_times_out_or_cannot_start_is_red_and_a_removed_job_is_not(world, site, page):
    world.commit(ci={"test": PASSING, "removed": failing()})
    too_long = "##[error]The job has exceeded the maximum execution time of 1h0m0s"
    world.commit(ci={"test": Result("cancelled", too_long)})
    world.ci(world.trunk, workflow="Lint", stopped="startup_failure")
    world.commit(ci={"test": Result("timed_out", too_long), "other": PASSING})
    page.goto(site.url + REPO)
    headings = page.locator("#breakages h2").all_inner_texts()
    assert sorted(headings) == ["CI / test fails on trunk", "Lint fails on trunk"]


@pytest.mark.parametrize("trouble", ["a log does not come", "it takes too many requests"])
def test_a_trunk_that_cannot_be_read_is_not_green(world, site, monkeypatch, trouble):
    world.commit(ci=failing("test_upload"))
    with monkeypatch.context() as patch:
        if trouble == "a log does not come":
            world.sandbox.fail("/logs", 502)
        else:
            patch.setattr(trunk_view, "MOST_REQUESTS", 2)
        said = site.text(REPO) + site.text("/")
    assert "could not all be read" in said and "main could not be read" in said and "green" not in said
    site.job()
    assert "test_upload" in site.text(REPO, "breakages")


def test_the_index_has_the_state_of_repositories_that_nobody_has_opened(world, site, page):
    red = Scenario(world.sandbox, "acme/gadgets")
    red.commit(ci=failing())
    site.others.append(Installed(red.repo.id, Repo("acme", "gadgets", site.repo.server), False, 1))
    world.issue("Runners are down", labels=["merge blocking"])
    world.say(world.pull(), "@mergebot merge")
    page.goto(site.url)
    assert read(page, "main ul") == (
        "acme/gadgets ✕ main is red: 1 breakage acme/widgets 1 request waiting II Frozen ✓ main is green"
    )


def test_a_flaky_test_has_its_rate_history_and_issue(world, site, page):
    world.settings("trunk: {on_break: report}")
    world.clock.advance(20 * 24 * 3600)
    world.runner.take_events()
    site.client.token = partial(world.hub.installation_token, world.hub.installation(world.repo))
    for flakes in (True, False, True, False, False):
        world.commit(ci=None)
        run = world.ci(world.trunk, {"<i>unit": failing("test_race[<b>]") if flakes else PASSING})
        if flakes:
            world.rerun(run)
            world.finish(run)
    world.sweep()
    page.goto(site.url + REPO)
    page.get_by_role("link", name="Flaky tests").click()
    page.click("#flaky summary")

    assert "the 5 commits of the last 14 days" in read(page, ".lead")
    said = read(page, "#flaky")
    assert re.search(r"40% \S+test_race\[<b>\] 2 of 5 commits · Issue #1 .* 2 flakes in all .* CI / <i>unit on", said)
    assert page.get_attribute(".days", "aria-label").endswith("0, 0, 2")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
