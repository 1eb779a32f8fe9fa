"""`mergebot notes` and `mergebot label --missing`."""

import json

from markdown_it import MarkdownIt

REPO = ("--repo", "acme/widgets")
CORE, DOCS, EXEMPT = "release notes: core", "release notes: docs", "topic: not user facing"


def land(world, title, *labels, pull=None):
    pull = pull or world.pull(title, labels=labels, ci=None, approved=False)
    world.close(pull)
    return pull, world.commit(message=f"{title}\n\nPull Request resolved: {pull.url}\n", ci=None)


def revert(world, title, sha):
    return world.commit(message=f'Revert "{title}"\n\nThis reverts commit {sha}.\n', ci=None)


def test_notes_group_what_stands_and_flag_what_lacks_a_label(world):
    _, released = land(world, "Released", CORE)
    tag = f"object {released}\ntype commit\ntag v1\ntagger Carol <carol@example.com> 0 +0000\n\nVersion 1\n"
    world.repo.refs["refs/tags/v1"] = world.objects.write("tag", tag.encode())
    both, _ = land(world, "Spin faster", DOCS, CORE)
    land(world, "Tidy", EXEMPT, CORE)
    revert(world, "Undone", land(world, "Undone", CORE)[1])
    again, first_try = land(world, "Relanded", CORE)
    revert(world, "Relanded", first_try), land(world, "Relanded", pull=again)
    bare, _ = land(world, "Forgotten")
    undoing, direct = revert(world, "Released", released), world.commit(message="Bump the version")
    url, alice = world.repo.url, f"by [alice]({world.hub.url}/alice)"
    assert world.cli("notes", "v1..main", *REPO).out.split("\n\n") == [
        "## core",
        f"- Spin faster ([#2]({both.url})) {alice}\n- Relanded ([#5]({again.url})) {alice}",
        "## docs",
        f"- Spin faster ([#2]({both.url})) {alice}",
        "## Reverted since the last release",
        f'- Revert "Released" ([{undoing[:7]}]({url}/commit/{undoing})) by Carol',
        "## Needs attention: no release-notes label",
        f"- Forgotten ([#6]({bare.url})) {alice}",
        "## Needs attention: no pull request",
        f"- Bump the version ([{direct[:7]}]({url}/commit/{direct})) by Carol\n",
    ]


def test_pull_requests_merged_with_githubs_button_count_once_each(world):
    squashed, merged = world.pull("Squashed"), world.pull("Merged")
    world.press_merge(squashed), world.press_merge(merged, "merge")
    found = json.loads(world.cli("notes", f"{world.first_commit[:8]}..", "--json", *REPO, by="dave").out)
    assert [(each["number"], each["author"]) for each in found["categories"]["core"]] == [(1, "alice"), (2, "alice")]
    assert found["commits"] == found["unlabelled"] == found["reverts"] == []


def test_a_title_stays_text(world):
    land(world, "# Make `a<b>` of __init__ [x](http://e.test) <img src=x> for @all in my_file", CORE)
    html = MarkdownIt().render(world.cli("notes", f"{world.first_commit}..", *REPO).out)
    shown = "# Make <code>a&lt;b&gt;</code> of __init__ [x](http://e.test) &lt;img src=x&gt; for <code>@all</code>"
    assert f"<li>{shown} in my_file (" in html


def test_a_bad_range_says_what_is_wrong(world):
    world.commit()
    wrong = {"main": "Write FROM..TO", "v9..": "no branch, tag or commit 'v9'", "main..main~1": "older one first"}
    for span, words in wrong.items():
        done = world.cli("notes", span, *REPO)
        assert done.code == 2 and words in done.err
    assert world.cli("notes", "main..main", *REPO).out == "No changes to note.\n"


def test_missing_walks_through_open_pull_requests_newest_first(world):
    unasked, stopped, skipped, by_name, by_number = (world.pull(labels=[], ci=None) for _ in range(5))
    world.pull(ci=None), world.pull(labels=[], draft=True, ci=None)
    out = world.cli("label", "--missing", *REPO, stdin="3\ndcos\nDocs\n\nq\n1\n").out
    assert "not on the list" in out and "Labelled 2 pull requests; 3 left." in out
    assert (list(by_number.label_names), list(by_name.label_names)) == ([EXEMPT], [DOCS])
    assert not any(pull.label_names for pull in (unasked, stopped, skipped))


def test_missing_walks_through_a_range_and_only_lists_once_input_ends(world):
    (first, _), (second, _) = land(world, "First"), land(world, "Second")
    out = world.cli("label", "--missing", f"{world.first_commit}..main", *REPO, stdin="core\n").out
    assert list(first.label_names) == [CORE] and not second.label_names and second.url in out


def test_a_landing_under_a_former_name_is_listed_and_another_repositorys_is_not(world):
    start, pull = world.sha(), world.pull("Spin faster", labels=[CORE])
    world.hub.repos["acme/gadgets"] = world.repo
    world.commit(message=f"Spin\n\nPull Request resolved: {world.hub.url}/acme/gadgets/pull/1")
    world.commit(message=f"Import\n\nPull Request resolved: {world.hub.url}/acme/other/pull/1")
    listed, rest = world.cli("notes", f"{start}..main", *REPO).out.split("## Needs attention: no pull request")
    assert f"## core\n\n- Spin faster ([#1]({pull.url}))" in listed and "Import" in rest and "Spin" not in rest


def test_imports_from_many_repositories_do_not_hide_a_former_name(world):
    start, pulls = world.sha(), [world.pull(labels=[CORE]) for _ in range(2)]
    world.hub.repos["acme/gadgets"] = world.repo
    for url in [f"acme/gadgets/pull/{pull.number}" for pull in pulls] + [f"aa/lib{n}/pull/1" for n in range(10)]:
        world.commit(message=f"Change\n\nPull Request resolved: {world.hub.url}/{url}", ci=None)
    out = world.cli("notes", f"{start}..main", *REPO).out
    assert all(f"]({pull.url})" in out for pull in pulls)
