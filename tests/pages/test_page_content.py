import re

from mergebot.sandbox import PASSING, RUNNING, failing
from mergebot.server.pages.render import markdown, web_address

REPO = "/acme/widgets"


def test_a_pull_request_page_has_the_stack_each_blocker_and_failures_beside_trunks(world, site):
    world.commit(ci=failing("test_old"))
    low, top = world.stack(["Lay the floor", "Raise the roof"], ci=None)
    world.unlabel(low)
    world.ci(low, failing("test_old"))
    world.ci(top, {"test": failing("test_old", "test_fresh"), "docs": RUNNING})
    path = f"{REPO}/pull/{top.number}"

    with world.requests() as sent:
        headline = site.text(path, "headline")

    assert not [request for request in sent if request.is_write]
    assert re.search("Blocked #2 Raise the roof 1 of 2 jobs done .* #1 Lay the floor", site.text(path, "stack"))
    assert re.search("Blocks #1 It needs a label.*release_notes.required", site.text(path, "blockers"))
    assert re.search(
        r"New failure #2 CI / test .* In #2 ✕ new \S+ \S+test_fresh.* = same \S+ \S+test_old.* "
        rf"On trunk at {world.sha()[:7]} = same \S+ \S+test_old.* Broken trunk #1",
        site.text(path, "failed"),
    )
    assert "running 1 job #2 CI / docs" in site.text(path, "others")
    site.job(top)
    assert f"### {headline.removeprefix('✕ ')}\n" in world.said(top)


def test_the_queue_the_waiting_and_freezes(world, site):
    world.settings("queue: {always: true}")
    queued, slow = world.pull("Ready one"), world.pull("Slow one", ci=RUNNING)
    for pull in (queued, slow):
        world.comment(pull, "@mergebot merge", "carol")
    site.job(queued, slow)
    [candidate] = [sha for ref, sha in world.repo.refs.items() if "mergebot/queue/" in ref]
    world.ci(candidate, {"test": PASSING, "docs": RUNNING})

    assert re.search(
        f"1 #1 Ready one Asked by carol .* Candidate {candidate[:7]} 1 of 2 jobs done ◔ Testing$",
        site.text(REPO, "queue"),
    )
    assert re.search("^Waiting 1 #2 Slow one .* Waiting for 1 job: CI / test", site.text(REPO, "waiting"))
    assert "Place 1 in the queue" in site.text(f"{REPO}/pull/1", "headline")
    assert "2 requests waiting" in site.text("/")

    world.issue("Runners are down", labels=["merge blocking"])
    world.label(world.issue("I want a freeze", by="dave"), "merge blocking", by="tess")
    site.job()
    assert re.fullmatch("II Merges are frozen #3 Runners are down · began [^#]*", site.text(REPO, "freezes"))
    assert f"Its candidate {candidate[:7]} is being tested." in site.text(f"{REPO}/pull/1", "headline")


def test_a_freeze_set_by_command_is_shown_if_a_writer_asked(world, site):
    world.settings("labels: {open: '*'}")
    world.close(world.issue("An old outage", labels=["merge blocking"]))  # so that the label exists
    by_writer, by_triager = world.issue("Runners are down", by="dave"), world.issue("I want a freeze", by="dave")
    world.comment(by_writer, "@mergebot label merge blocking", "bob")
    world.comment(by_triager, "@mergebot label merge blocking", "tess")
    site.job(by_writer, by_triager)

    assert by_writer.label_names == by_triager.label_names == {"merge blocking"}
    assert re.fullmatch("II Merges are frozen #2 Runners are down · began [^#]*", site.text(REPO, "freezes"))


def test_history_says_who_forced_waived_and_reverted(world, site):
    forced, waived = world.pull("Hot fix", ci=RUNNING), world.pull("Red one", ci=failing("test_x"))
    world.say(forced, '@mergebot merge -f "the site is down"', "maya")
    world.say(waived, "@mergebot merge -i", "carol")
    world.say(forced, '@mergebot revert -m "It made it worse" -c nosignal', "bob")

    assert re.search(
        r'Revert #1 Revert "Hot fix" .* Reverted by bob: It made it worse \(nosignal\) '
        r"✓ Landed #2 Red one .* Failures waived by carol: .CI / test. "
        rf"✕ Undone #1 Hot fix .* reverted in {world.sha()[:7]} Forced by maya: the site is down",
        site.text(REPO, "history"),
    )
    assert "This has landed." in site.text(f"{REPO}/pull/2", "headline")


def test_the_grid_has_each_job_by_commit_and_the_latest_failure_first(world, site):
    red = failing()
    world.commit(ci={"test": red, "docs": PASSING, "old": red})
    world.commit(ci={"test": PASSING, "docs": PASSING, "old": red})
    world.commit(ci=None)
    world.commit(ci={"test": PASSING, "docs": red, "old": red})
    world.commit(ci={"test": "cancelled", "docs": RUNNING, "old": red})

    rows = re.findall(r'<th scope="row">(.*?)</th>(.*)</tr>', site.get(REPO).text)

    signs = [(name, re.sub("<[^>]*>", "", cells.replace("<td></td>", "_"))) for name, cells in rows]
    assert signs == [("CI / old", "✕✕_✕✕_"), ("CI / docs", "◔✕_✓✓_"), ("CI / test", "⊘✓_✓✕✓")]


def test_peoples_text_stays_text(world, site):
    hostile = "<img src=x onerror=alert(1)> ![x](http://127.0.0.1/x) \" `'<!--content-->"
    world.commit(ci={hostile: PASSING})
    world.commit(message=hostile, ci={hostile: failing("test_x", error=f"ValueError: {hostile}")})
    pull = world.pull(hostile, ci={hostile: failing("test_x", error=f"ValueError: {hostile}"), "slow": RUNNING})
    world.issue(hostile, labels=["merge blocking"])
    world.comment(pull, "@mergebot merge")
    site.job(pull)

    for path in (REPO, f"{REPO}/pull/1"):
        reply = site.get(path)
        assert hostile in site.text(path)
        assert reply.text.count("<img") == 1 and "<!--" not in reply.text  # the logo
        assert "default-src 'none'" in reply.headers["content-security-policy"]
        assert "unsafe" not in reply.headers["content-security-policy"]


def test_markdown_and_links_bring_no_script_or_image():
    assert not re.search("<(img|b|a href=.javascript)", markdown("<b> ![x](http://a/b) [x](javascript:alert(1))"))
    assert web_address("javascript:alert(1)//https://") is None


def test_a_mistake_in_the_settings_is_shown(world, site):
    world.settings("aprovals: {count: 1}")
    assert re.search("Nothing merges until.*aprovals", site.text(REPO, "settings"))


def test_what_is_no_pull_request_is_not_found(world, site):
    world.issue("An issue")
    tails = ("/pull/1", "/pull/2", "/pull/0", "/pull/99999999999", "/pull/x", "/pull/٣", "/%00")
    assert {site.get(REPO + tail).status_code for tail in tails} == {404}
    assert site.get("/ACME/Widgets/").status_code == 200


def test_landings_under_a_former_name_are_shown(world, site):
    [pull] = world.stack(["Lay the floor"])
    world.hub.rename(world.repo, "acme/sprockets")
    world.comment(pull, "@mergebot merge")
    site.job(pull)
    world.hub.rename(world.repo, "acme/widgets")
    assert "acme/sprockets/pull/1" in world.log()[0].message
    assert "Lay the floor" in site.text("/acme/widgets", "history")
    assert "This has landed." in site.text("/acme/widgets/pull/1")
