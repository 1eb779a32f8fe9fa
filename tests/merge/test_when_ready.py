"""`merge -w`, and the merges that `landing.authors` starts unasked."""

import pytest

from mergebot.core.description import describe
from mergebot.sandbox import RUNNING, failing

DAY = 24 * 3600
BOT = "dependabot[bot]"
LISTED = f'landing: {{authors: ["{BOT}"]}}\n'


def pass_the_candidate(world):
    [candidate] = [ref.removeprefix("refs/heads/") for ref in world.repo.refs if "mergebot/queue/" in ref]
    world.ci(candidate)
    world.settle()


def test_a_refusal_offers_to_wait_only_if_that_would_do(world):
    assert "    @mergebot merge -i -w" in world.say(world.pull(approved=False, draft=True), "@mergebot merge -i")
    red = world.pull(approved=False, ci=failing("test_a"))
    assert "merge -w" not in world.say(red, "@mergebot merge")
    assert "Merge failed" in world.say(red, "@mergebot merge -w")


def test_it_rests_until_someone_acts_and_needs_no_event_of_theirs(world):
    low, top = world.stack(2, approved=False)
    other = world.issue("A question")
    world.approve(top)
    assert "Merge started" in world.say(top, "@mergebot merge -w")
    world.comment(top, "Any news?")
    with world.requests() as sent:
        world.say(other, "@mergebot help")
    assert all(request.is_api for request in sent) and not world.landed()  # an evaluation would fetch
    world.approve(low)
    world.say(other, "@mergebot help")
    assert world.landed() == [low, top]


def test_checks_get_their_full_time_once_people_are_done(world):
    world.protect(resolved_threads=True)
    pull = world.pull(ci=RUNNING)
    conversation = world.thread(pull)
    world.say(pull, "@mergebot merge -w")
    world.clock.advance(3 * DAY)
    assert "Merge failed" not in world.sweep()
    conversation.resolved = True
    assert "Merge failed" not in world.sweep()
    world.clock.advance(7 * 3600)
    assert "I waited 6h" in world.sweep()


def test_it_gives_up_after_14_days(world):
    pull = world.pull(labels=[])
    world.say(pull, "@mergebot merge -w")
    world.clock.advance(14 * DAY + 60)
    assert "I waited 14 days" in world.sweep() and "merging" not in pull.label_names


def test_no_ci_with_secrets_starts_before_the_approval(world):
    world.settings("queue: {always: true}\nciflow: {on_merge: {ciflow/trunk: [CI / test, CI / slow]}}")
    pull = world.pull(fork=True, approved=False)
    with world.requests() as sent:
        assert "Merge started" in world.say(pull, "@mergebot merge -w", by="carol")
    assert not [request for request in sent if request.line.startswith("push")]
    assert "ciflow/trunk" not in pull.label_names
    world.approve(pull)
    world.sweep()
    assert "ciflow/trunk" in pull.label_names


def test_a_withdrawn_approval_does_not_hold_up_the_queue(world):
    world.settings("queue: {always: true}")
    first, second = world.pull(), world.pull()
    world.say(first, "@mergebot merge -w")
    world.say(second, "@mergebot merge")
    world.review(first, "CHANGES_REQUESTED")
    world.sweep()
    pass_the_candidate(world)
    assert world.landed() == [second] and "merging" in first.label_names


def test_a_listed_author_lands_once_approved_and_not_again_after_a_revert(world):
    world.settings(LISTED + "approvals: {count: 0}")
    pull = world.pull(author=BOT, branch="deps", labels=[], approved=False, ci=RUNNING)
    assert "Merge started" in world.sweep()
    world.amend(pull, force=True, ci=RUNNING)
    world.finish(pull)
    world.settle()
    assert world.landed() == [pull]
    world.say(pull, '@mergebot revert -m "it breaks the build"', by="bob")
    world.sweep()
    assert world.landed() == [pull]


@pytest.mark.parametrize("hindrance", ["no approval", "cancel", "a push under its name"])
def test_what_keeps_a_listed_author_from_landing(world, hindrance):
    world.settings(LISTED)
    pull = world.pull(author=BOT, branch="deps", approved=False)
    if hindrance == "cancel":
        assert "will not start one" in world.say(pull, "@mergebot cancel", by="bob")
        world.amend(pull, force=True)
    elif hindrance == "a push under its name":
        world.amend(pull, force=True, by="carol")
    if hindrance != "no approval":
        world.approve(pull)
    assert "## Merge" not in world.sweep() and not world.landed()


def test_a_listed_author_does_not_bring_along_what_an_earlier_base_held(world):
    world.settings(LISTED + "approvals: {count: 0}")
    pull = world.pull(author=BOT, branch="deps", ci=None)
    world.branch("side", world._write(world.sha(), {"other.py": "1"}, "Under its name", BOT), by="carol")
    world.retarget(pull, "side")
    world.rebase(pull, ci=None)
    world.retarget(pull, "main")
    world.ci(pull)
    world.sweep()
    assert not world.landed()


def test_an_unasked_merge_goes_through_the_queue(world):
    world.settings(LISTED + "queue: {always: true}")
    pull = world.pull(author=BOT, branch="deps", labels=[])
    world.settle()
    assert not world.landed()
    pass_the_candidate(world)
    assert world.landed() == [pull] and "needs a label" not in world.said(pull)


def test_an_unasked_merge_is_refused_once(world):
    world.settings(LISTED)
    pull = world.pull(author=BOT, branch="deps", ci=RUNNING)
    world.sweep()
    world.clock.advance(7 * 3600)
    world.sweep()
    world.say(pull, "@mergebot status")
    assert world.said(pull).count("## Merge failed") == world.said(pull).count("## Merge started") == 1
    world.finish(pull)
    world.settle()
    assert world.landed() == [pull]


DEPENDABOT = """Bumps left-pad from 1.0 to 1.1.
<details>
<summary>Commits</summary>
</details>
<br />

[![Dependabot compatibility score](https://example.com/badge)](https://example.com/scores)

Dependabot will resolve any conflicts with this PR as long as you don't alter it yourself.

[//]: # (dependabot-automerge-start)
[//]: # (dependabot-automerge-end)

---
"""
RENOVATE = """| left-pad | `1.0` -> `1.1` |[![age](https://example.com/badge)](https://example.com/ages) |

---

### Release Notes

<details>
<summary>left-pad</summary>
</details>

---

### Configuration

📅 **Schedule**: At any time.

 - [ ] <!-- rebase-check -->If you want to rebase/retry this PR, check this box
"""


def test_what_update_bots_say_of_themselves_is_left_out():
    assert describe(DEPENDABOT) == "Bumps left-pad from 1.0 to 1.1."
    assert describe(RENOVATE) == "| left-pad | `1.0` -> `1.1` | |"
    assert describe("### Configuration\n\nSet `size`.\n\n---") == "### Configuration\n\nSet `size`.\n\n---"
