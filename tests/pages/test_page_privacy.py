import re

import httpx
import pytest

from mergebot.core.model import Repo
from mergebot.sandbox import Scenario
from mergebot.server.pages import openness, reader, sign_in
from mergebot.server.services import Installed

REPO = "/acme/widgets"
PULL = f"{REPO}/pull/1"


@pytest.fixture
def private(world, start):
    site = start(sign_in=True)
    world.repo.private = site.listed_private = True
    return site


def assert_hidden(site):
    for tail in ("", "/pull/1", "/flaky"):
        hidden, unknown = site.get(REPO + tail), site.get(f"/acme/gadgets{tail}")
        assert hidden.status_code == unknown.status_code == 404
        assert hidden.text.replace("widgets", "gadgets") == unknown.text
    assert "widgets" not in site.get("/").text


@pytest.mark.parametrize("found_by", ["webhook", "job", "page"])
def test_a_repository_that_turns_private_disappears_with_its_cached_pages(world, site, later, found_by):
    pull = world.pull("Nightingale")
    assert "Nightingale" in site.text(PULL) and "widgets" in site.text("/")

    def turn():
        world.repo.private = True
        if found_by == "webhook":
            site.listed_private = True
        elif found_by == "job":
            site.job()
        else:
            assert site.get(REPO).status_code == 404

    if found_by == "page":
        site.job(pull, meanwhile=turn)  # it began while the repository was public, and ends last
    else:
        turn()

    with world.requests() as sent:
        assert_hidden(site)
        later(reader.FRESH + 1)
        assert_hidden(site)
    assert sent == []
    assert site.get("/-/sign-in").status_code == 404

    world.repo.private = site.listed_private = False
    site.job()
    assert "widgets" in site.text("/")


def test_it_disappears_within_ten_seconds_though_no_webhook_came(world, site, later):
    world.pull("Nightingale")
    version = re.search('data-version="(.*?)"', site.get(PULL).text)[1]
    world.repo.private = True
    later(10)
    assert_hidden(site)
    update = site.get(PULL, params={"have": version})  # as an open page asks
    assert update.status_code == 404 and "Nightingale" not in update.text and version not in update.text


@pytest.mark.parametrize("fault", ["^query", "^git .*info/refs"])
def test_nothing_shows_while_github_cannot_say_that_it_is_public(world, site, later, fault):
    world.pull("Nightingale")
    site.get(PULL)
    outage = world.sandbox.fail(fault, times=None)
    later(10)
    page, index = site.get(PULL), site.text("/")
    assert page.status_code == 503 and "Nightingale" not in page.text and "has not confirmed" in page.text
    assert "widgets" not in index and "Some are left out" in index and outage.fired == 1
    outage.stop()
    later(10)
    assert "Nightingale" in site.text(PULL)


def test_a_repository_that_takes_a_name_gets_none_of_its_pages_or_readers(world, start, later):
    site = start(sign_in=True)
    world.pull("Nightingale")
    assert "Nightingale" in site.text(PULL)
    world.hub.rename(world.repo, "acme/vault")
    world.repo.private = True
    newer = Scenario(world.sandbox)
    newer.pull("Sparrow")
    later(10)
    assert_hidden(site)
    site.sign_in("dave")  # who can read what now has the name
    assert_hidden(site)
    site.others.append(Installed(newer.repo.id, site.repo, False, 1))
    assert "Sparrow" in site.text(PULL) and "Nightingale" not in site.text(PULL)


@pytest.mark.parametrize("server", ["asks for an account", "lets anyone clone it", "shows a sign-in page"])
def test_in_private_mode_a_public_repository_is_only_for_those_who_sign_in(world, start, later, server):
    world.hub.private_mode, world.repo.anonymous_git = True, server == "lets anyone clone it"
    if server == "shows a sign-in page":
        world.sandbox.fail(lambda request: request.kind == "git" and not request.token, 200, times=None)
    site = start(sign_in=True)
    site.job(world.pull("Nightingale"))
    assert_hidden(site)
    assert "Nightingale" in site.sign_in("dave", back=PULL).text and "widgets" in site.text("/")
    world.repo.private = True
    later(10)
    assert_hidden(site)


def test_one_question_covers_every_visitor_and_many_repositories(world, start, later):
    site = start(MERGEBOT_PAGE_BUDGET="0")  # so that no page is read
    for name in ("gadgets", "gizmos"):
        repo = world.hub.create_repo(f"acme/{name}")
        site.others.append(Installed(repo.id, Repo("acme", name, site.repo.server), False, 1))
    repo.private = True
    with world.requests() as sent:
        for _ in range(5):
            assert re.findall(r"acme/(\w+)", site.text("/")) == ["gadgets", "widgets"]
        assert site.get("/acme/gizmos").status_code == 404
    assert [request.kind for request in sent] == ["query", "git", "rest"] and not sent[1].token


def test_the_index_cannot_use_up_the_questions_of_the_other_pages(world, start, later, monkeypatch):
    monkeypatch.setattr(openness, "_HOURLY", 8)
    site = start()
    assert "widgets" in site.text("/")
    later(10)
    assert "Some are left out" in site.text("/") and site.get(REPO).status_code == 200


def test_signing_in_shows_what_that_person_can_read(world, private):
    world.pull("Nightingale")
    page = private.sign_in("alice", back=PULL)
    assert page.url.path == PULL and "Nightingale" in page.text and page.headers["cache-control"] == "no-store"
    assert "acme/widgets Private" in private.text("/")

    private.http.post("/-/sign-out")
    assert_hidden(private)
    assert "dave" in private.sign_in("dave").text
    assert_hidden(private)


def test_access_is_checked_again(world, private, later):
    private.sign_in("alice")
    world.grant("alice", "none")
    with world.requests() as sent:
        assert "widgets" in private.text("/") and "widgets" in private.text("/")
    assert sent == []
    later(sign_in.RECHECK + 1)
    assert_hidden(private)

    world.grant("alice", "read")
    later(sign_in.RECHECK + 1)
    world.sandbox.fail("^query")
    assert_hidden(private)  # while GitHub cannot say
    later(20)
    assert "widgets" in private.text("/")

    world.hub.tokens.clear()
    later(sign_in.RECHECK + 1)
    assert_hidden(private)
    assert "alice" not in private.text("/")


def test_the_cookie_is_sealed_expires_and_works_on_another_server(world, private, start, later):
    [header] = [
        each
        for reply in private.sign_in("alice").history
        for each in reply.headers.get_list("set-cookie")
        if each.startswith("mergebot-visitor")
    ]
    cookie = header.partition(";")[0]
    assert "HttpOnly" in header and "SameSite=lax" in header
    assert not any(token in cookie for token in world.hub.tokens)
    twin, stranger = start(**private.environ), start(**private.environ | {"MERGEBOT_CLIENT_SECRET": "another"})

    def knows(site, cookie):
        return "alice" in site.get("/", headers={"Cookie": cookie.encode()}).text

    assert knows(twin, cookie) and not knows(stranger, cookie)
    assert not knows(twin, cookie[:60] + cookie[60:].swapcase()) and not knows(twin, "mergebot-visitor=é")
    later(sign_in.LIFE["visitor"] + 1)
    assert not knows(twin, cookie)


def test_a_sign_in_that_another_browser_started_is_refused(private):
    at_github = private.get("/-/sign-in").headers["location"]
    callback = private.get(at_github).headers["location"]

    with httpx.Client(verify=False) as other:
        assert other.get(callback).status_code == 400
        other.get(f"{private.url}/-/sign-in")
        assert other.get(callback).status_code == 400
        assert "set-cookie" not in other.post(f"{private.url}/-/sign-out").headers
    assert "bad_verification_code" in private.text(callback.replace("code=", "code=0"))
    assert "did not grant" in private.text(callback.replace("code=", "error="))
    assert private.get(callback).status_code == 303
    assert private.get(callback).status_code == 400


def test_signing_in_never_leads_to_another_site(private):
    for back in ("//example.com/a", "https://example.com/a/b", "/\\example.com/a", "/a/..", "/a/b\r\nX: y"):
        at_github = private.get("/-/sign-in", params={"next": back}).headers["location"]
        assert private.get(private.get(at_github).headers["location"]).headers["location"] == "/"


def test_behind_a_proxy_links_and_cookies_follow_the_public_url(start):
    site = start(sign_in=True, MERGEBOT_PUBLIC_URL="https://ci.example.com/bot/")
    reply = site.get("/-/sign-in")
    assert httpx.URL(reply.headers["location"]).params["redirect_uri"] == "https://ci.example.com/bot/-/callback"
    assert reply.headers["set-cookie"].startswith("__Host-") and "Secure" in reply.headers["set-cookie"]
    assert 'href="/bot/acme/widgets"' in site.get("/").text
