import contextlib
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from mergebot.errors import MergebotError
from mergebot.flows.trunk import listing
from mergebot.github.metered import Metered
from mergebot.sandbox import RUNNING
from mergebot.server.pages import cache, reader
from mergebot.server.pages import site as routes

REPO = "/acme/widgets"
PAGE_READ = "^query (?!.*r0: repository)"  # and not the question of who may see it


def cost(world, work):
    """Counts the API requests that read pages."""
    with world.requests() as sent:
        work()
    return sum(bool(re.match(f"{PAGE_READ}|GET .*widgets/", request.line)) for request in sent)


def test_a_crowd_costs_one_read_and_the_page_says_its_age(world, site, later):
    with world.requests() as sent, ThreadPoolExecutor(10) as crowd:
        assert set(crowd.map(lambda n: site.get(f"{REPO}?n={n}").status_code, range(30))) == {200}
    assert sum("viewer {" in request.line for request in sent) == 1

    tip = world.commit()[:7]
    later(reader.FRESH - 25)
    assert re.search("Read from GitHub 2 min ago", site.text(REPO)) and tip not in site.text(REPO)
    later(26)
    assert tip in site.text(REPO)


def test_a_job_fills_its_pull_requests_page_for_nothing_and_outdates_the_rest(world, site):
    pull = world.pull("Slow one", ci=RUNNING)
    assert "Slow one" not in site.text(REPO)
    world.comment(pull, "@mergebot merge")
    site.job(pull)

    assert cost(world, lambda: site.get(f"{REPO}/pull/1")) == 0
    assert "A merge is waiting." in site.text(f"{REPO}/pull/1")
    assert "Slow one" in site.text(REPO)

    world.finish(pull)
    site.job(pull)
    assert "This has landed." in site.text(f"{REPO}/pull/1")


def test_walking_through_numbers_spends_a_fixed_budget_and_leaves_the_repository_page(world, start, later):
    site = start(MERGEBOT_PAGE_BUDGET="80")  # half is for pull requests, and a quarter of that can be saved up

    def walk(first):
        return [site.get(f"{REPO}/pull/{number}") for number in range(first, first + 40)]

    assert cost(world, lambda: walk(1)) == 10
    assert "used their share" in site.text(f"{REPO}/pull/999")
    assert site.get(REPO).status_code == 200
    later(24 * 3600)
    assert cost(world, lambda: walk(100)) == 10


def test_nothing_is_read_while_the_quota_is_low(world, start, later):
    site = start(sign_in=True)
    site.get(REPO)
    world.hub.quota = 900
    later(reader.FRESH + 1)
    with world.requests() as sent:
        site.get(REPO)
        later(reader.PAUSE + 1)
        assert "has not confirmed" in site.text(REPO)
    assert sum(request.is_api for request in sent) == 1  # it stops as soon as it finds that out

    site.sign_in("dave")
    with world.requests() as sent:
        old, never_read = site.get(REPO), site.get(f"{REPO}/pull/1")

    assert not any(request.token == site.client.token() for request in sent)
    assert (old.status_code, never_read.status_code) == (200, 503)
    assert "landings come first" in old.text and "landings come first" in never_read.text


def test_a_failed_read_keeps_the_old_page_and_is_not_repeated_at_once(world, site, later):
    site.get(REPO)
    later(reader.FRESH + 1)
    fault = world.sandbox.fail(PAGE_READ, 502, message="internal details", times=None)

    assert cost(world, lambda: [site.get(REPO) for _ in range(5)]) == 1
    text = site.text(REPO)
    assert "The last read failed" in text and "CI / test" in text and "internal details" not in text
    fault.stop()
    later(reader.PAUSE + 1)
    assert "The last read failed" not in site.text(REPO)

    world.sandbox.fail(PAGE_READ, 403, headers={"retry-after": "300"})
    assert cost(world, lambda: [site.get(f"{REPO}/pull/{number}") for number in (1, 2, 3)]) == 1
    later(250)
    assert cost(world, lambda: site.get(REPO)) == 0 and "CI / test" in site.text(REPO)

    later(51)
    world.hub.installation(world.repo).repos.clear()
    world.repo.private = True
    assert site.get(REPO).status_code == 404


def test_a_slow_read_does_not_hold_the_visitor(world, site, monkeypatch):
    answer = threading.Event()
    world.sandbox.before(PAGE_READ, answer.wait)
    with monkeypatch.context() as patch:
        patch.setattr(routes, "WAIT_FOR_FIRST", 0.01)
        reply = site.get(REPO)
    answer.set()
    assert reply.status_code == 503 and "Reading it now" in reply.text
    assert site.get(REPO).status_code == 200


def test_the_grid_does_not_ask_again_about_old_finished_commits(world, site):
    running = world.commit(ci=RUNNING)
    done = world.commit()
    for _ in range(listing.FIRST_LISTED):  # trunk's health lists those every time
        world.commit(ci=None)
    newest = [world.commit()]
    site.get(REPO)
    site.job()

    with world.requests() as sent:
        page = site.text(REPO)
    asked = " ".join(request.line for request in sent if "checkSuites" in request.line)
    assert all(sha in asked for sha in (running, *newest)) and done not in asked and done[:7] in page


def test_the_pages_client_is_charged_in_points_and_cannot_write(world, site):
    costs = []
    with contextlib.closing(Metered(site.client, costs.append)) as client, world.requests() as sent:
        for world.hub.quota in (4000, 3994, 5000, 4000):  # the first, a dear one, a new hour, and others' spending
            client.graphql("query { viewer { login } }", {})
        for write in (
            lambda: client.rest("POST", "/repos/acme/widgets/labels"),
            lambda: client.graphql("mutation", {}),
        ):
            with pytest.raises(MergebotError, match="only reads"):
                write()
    assert len(sent) == 4 and sum(costs) == 1 + 6 + 1 + 20


def test_the_cache_is_bounded_and_keeps_the_newer_page(monkeypatch):
    monkeypatch.setattr(cache, "MOST_PAGES", 3)
    monkeypatch.setattr(cache, "MOST_BYTES", 100)
    pages = cache.PageCache()

    def put(number, size, started=1):
        pages.put(cache.PageKey("a/b", number), cache.Page("", b"x" * size, started, datetime.now(UTC), False))

    def sizes():
        return {number: page.size for number in range(9) if (page := pages.get(cache.PageKey("a/b", number)))}

    for number in range(5):
        put(number, 10)
    assert sizes() == {2: 10, 3: 10, 4: 10}
    put(4, 85)
    put(4, 1, started=0)
    assert sizes() == {3: 10, 4: 85}


@pytest.mark.parametrize(
    "name, value",
    [("MERGEBOT_PAGE_BUDGET", "lots"), ("MERGEBOT_CLIENT_ID", "Iv1.x"), ("MERGEBOT_PUBLIC_URL", "bot.example.com")],
)
def test_a_wrong_variable_is_named(start, name, value):
    with pytest.raises(MergebotError, match=name):
        start(**{name: value})
