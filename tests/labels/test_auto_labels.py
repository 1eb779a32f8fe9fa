"""Labels by path and title, their subscribers, and labels that start CI."""

from mergebot.sandbox import issues
from mergebot.sandbox.checks import PASSING

CIFLOW = "ciflow: {labels: ciflow/*}"


def tags(world):
    return {ref.removeprefix("refs/tags/"): sha for ref, sha in world.repo.refs.items() if ref.startswith("refs/tags/")}


def test_each_part_of_a_stack_is_labelled_by_its_own_paths_and_title(world):
    world.settings("""
labels:
  by_path: {"release notes: guide": [docs, -docs/conf.py], "no such label": src}
  by_title: {BUG: '(?i)^fix'}
""")
    docs, fix = world.stack({"Explain": {"docs/a": "1"}, "Fix it": {"src/a": "1", "docs/conf.py": "1"}}, labels=[])
    world.sweep()
    assert (list(docs.label_names), list(fix.label_names)) == (["release notes: guide"], ["bug"])
    assert "no such label" not in world.repo.labels and "would add `no such label`" in world.said(fix)
    world.unlabel(docs), world.say(fix, "@mergebot unlabel bug"), world.sweep()
    assert not docs.label_names and not fix.label_names


def test_subscribers_are_mentioned_once_on_pull_requests_and_issues(world):
    world.settings('labels: {cc: {Bug: ["@carol", Alice], "release notes: docs": [Carol, acme/docs]}}')
    pull, issue = world.pull(labels=["bug"], ci=None), world.issue("Broken")
    assert "cc @carol, for `Bug`" in world.sweep()
    assert "cc @acme/docs, for" in world.say(pull, "@mergebot label release notes: docs")
    assert "cc @carol @Alice" in world.say(issue, "@mergebot label bug")
    assert world.sweep() == "" and world.said(pull).lower().count("@carol") == 1


def test_a_tag_follows_a_writers_head_until_the_label_goes_or_it_closes(world):
    world.settings(CIFLOW)
    pull = world.pull(labels=["ciflow/gpu", "ciflow/mac", "ciflow/no good"], ci=None)
    world.sweep(), world.amend(pull), world.sweep()
    assert tags(world) == {"ciflow/gpu/1": pull.head, "ciflow/mac/1": pull.head}
    assert "That is no name for a tag" in world.said(pull)
    world.unlabel(pull, "ciflow/mac"), world.sweep()
    assert list(tags(world)) == ["ciflow/gpu/1"]
    world.close(pull), world.sweep()
    assert not tags(world)


def test_nobody_but_a_writer_sets_a_tag_off(world):
    world.settings(CIFLOW + "\nlabels: {open: '*', by_title: {ciflow/gpu: GPU}}")
    issues.create_label(world.repo, "ciflow/gpu")
    outside, inside = world.pull("Use the GPU", fork=True), world.pull()
    assert "needs write access" in world.say(outside, "@mergebot label ciflow/gpu", by="dave")
    world.label(inside, "ciflow/gpu", by="tess")
    assert "no writer has vouched" in world.sweep()
    assert not tags(world) and "ciflow/gpu" not in outside.label_names


def test_a_tag_follows_an_outsiders_head_only_as_far_as_a_writer_has_seen(world):
    world.settings(CIFLOW)
    issues.create_label(world.repo, "ciflow/gpu")
    pull = world.pull(fork=True)
    seen = pull.head
    world.say(pull, "@mergebot label ciflow/gpu", by="bob")
    world.amend(pull), world.settle()
    assert tags(world) == {"ciflow/gpu/1": seen}
    world.approve(pull), world.sweep()
    assert tags(world) == {"ciflow/gpu/1": pull.head}


def test_a_push_between_the_command_and_the_label_gets_no_tag(world):
    world.settings(CIFLOW)
    issues.create_label(world.repo, "ciflow/gpu")
    pull = world.pull(fork=True)
    world.comment(pull, "@mergebot label ciflow/gpu", by="bob"), world.amend(pull)
    world.comment(pull, "@mergebot label bug", by="carol"), world.sweep()  # which vouches for nothing
    assert "ciflow/gpu" in pull.label_names and not tags(world)


def test_a_merge_starts_its_ci_on_the_top_of_the_stack_and_waits_for_it(world):
    world.settings("ciflow: {on_merge: {ciflow/trunk: Trunk / *}}")
    low, top = world.stack(2)
    assert "waits for `Trunk / *`" in world.say(top, "@mergebot merge")
    assert tags(world) == {f"ciflow/trunk/{top.number}": top.head} and not world.landed()
    world.ci(top, {"slow": PASSING}, workflow="Trunk"), world.settle(), world.sweep()
    assert world.landed() == [low, top] and not tags(world)


def test_an_outsiders_merge_that_no_writer_approved_starts_no_ci(world):
    world.settings("approvals: {count: 0}\nciflow: {on_merge: {ciflow/trunk: Trunk / *}}")
    pull = world.pull(fork=True, approved=False)
    assert "only a writer can set off" in world.say(pull, "@mergebot merge", by="dave") and not tags(world)


def test_unlabel_does_not_end_a_waiting_merge_in_silence(world):
    pull = world.pull(ci=None)
    world.say(pull, "@mergebot merge")
    assert "`@mergebot cancel`" in world.say(pull, "@mergebot unlabel Merging") and "merging" in pull.label_names


def test_subscribers_hear_of_an_issue_that_a_person_labels(world):
    world.settings("labels: {cc: {bug: carol}}")
    issue = world.issue("Broken", labels=["bug"])
    world.run(world.hub.events[-1])
    assert "cc @carol" in world.said(issue)
