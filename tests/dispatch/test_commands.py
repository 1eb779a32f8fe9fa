"""Comments as people write them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mergebot.core import description, message, record
from mergebot.core.commands import parser
from mergebot.core.commands.grammar import VERBS, Cancel, CherryPick, Help, Merge, Mistake, Revert, Status
from mergebot.core.commands.mentions import find_commands, stray_lines
from mergebot.core.model import Repo
from mergebot.core.record import Pin, Record
from mergebot.replies.body import MAX_COMMENT, body

quick = settings(derandomize=True, max_examples=150, deadline=None, database=None)


def found(text):
    return list(find_commands(text, ["mergebot", "bot", "acme-lander[bot]"]))


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("Thanks!\r\n\r\n@MergeBot: Merge.\r\nBye", Merge()),
        ("\ufeff @acme-lander merge, please", Merge()),
        ("- [x] docs\n@bot merge <!-- now -->", Merge()),
        ("> earlier\n\n@bot cancel\n---", Cancel()),
        ("@bot\u00a0merge \u2014force \u201cit\u2019s a typo.\u201d.", Merge(force="it\u2019s a typo.")),
        ("@bot merge -f='don't wait, ship'", Merge(force="don't wait, ship")),
        ("@bot merge \u2013r please", Merge(rebase="")),
        ("@bot merge --rebase=viable/strict -l", Merge(rebase="viable/strict", land_checks=True)),
        ('@bot revert -m "it broke --all" -c NoSignal', Revert("it broke --all", "nosignal")),
        ("@bot cherry-pick --onto release/2.1 -c docs.", CherryPick("release/2.1", "docs")),
        ('<img alt="x" src="y" />\n@bot cancel', Cancel()),
        ("<details>\n\nlog\n\n</details>\n@bot merge", Merge()),
        ("@bot Cancel\u2014it's wrong", Cancel()),
        ("@bot please cancel: use -h if you must", Cancel()),
        ("@bot **cancel**!!", Cancel()),
        pytest.param("@bot cancel " + "why " * 1000, Cancel(), id="long cancel"),
        ("@bot cancel -h", Help("cancel")),
        ("@bot drci", Status()),
        ("@bot merge -f -h", Help("merge")),
        ("@bot --help", Help()),
    ],
)
def test_commands_as_people_type_them(text, command):
    assert found(text) == [command]


@pytest.mark.parametrize(
    "text",
    [
        "> @bot merge",
        "> quoted\n@bot merge",
        "```\n@bot merge\n```",
        "~~~\n@bot merge",
        "    @bot merge",
        "Try `this:\n@bot merge\nand` see",
        "<!--\n\n@bot merge\n\n-->",
        "Note <!-- a\n@bot merge\n--> b",
        "<pre>\n\n@bot merge\n</pre>",
        "<blockquote>\n\n@bot merge\n\n</blockquote>",
        '<div title="\n@bot merge\n">',
        "- @bot merge",
        "Do not @bot merge",
        "@bot-two merge",
        "@bot's merge",
    ],
)
def test_what_is_no_command(text):
    assert found(text) == []


@pytest.mark.parametrize(
    ("line", "corrected"),
    [
        ("mrege -i", "merge -i"),
        ("merge after the release", "merge"),
        ("merge?", "merge"),
        ("merge -f", 'merge -f "<why>"'),
        ("merge -f urgent", 'merge -f "<why>"'),
        ("merge -f fix the build", 'merge -f "fix the build"'),
        ('merge -f "fix the build', 'merge -f "fix the build"'),
        ('merge -f "fix the build" if green', 'merge -f "fix the build"'),
        ('merge --froce "fix it"', 'merge -f "fix it"'),
        ('merge -f "fix it" -i', "merge -i"),
        ('revert -m "it broke" -c landrac', 'revert -m "it broke" -c landrace'),
        ("cherry-pick -c docs", "cherry-pick --onto BRANCH -c docs"),
        ("thanks", "help"),
        ("cancelled", "cancel"),
    ],
)
def test_a_wrong_command_gets_the_line_to_paste(line, corrected):
    [wrong] = found(f"@bot {line}")
    assert isinstance(wrong, Mistake) and wrong.corrected == corrected


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("LGTM @bot merge -i.", ["merge -i."]),
        ("- **@Bot merge**\r\nDone (@bot rebase)", ["merge", "rebase"]),
        ("Stop! @bot cancel this is broken", ["cancel this is broken"]),
        ("Use @bot cancel to stop it", []),
        ("Will @bot merge this?", []),
        ("Thanks @bot", []),
        ("@bot merge", []),
        ("Try `@bot merge`", []),
        ("> LGTM @bot merge", []),
        ("me@bot merge", []),
    ],
)
def test_what_reads_as_a_command_at_the_end_of_other_words(text, lines):
    assert [line.text for line in stray_lines(text, ["bot"])] == lines


def test_cancel_works_among_too_many_commands():
    assert [type(command) for command in found("@bot merge\n" * 11 + "@bot cancel")] == [Mistake, Cancel]


@quick
@given(st.sampled_from(" ,.:;!?\u2014("), st.text("abh-='\"`, ?\u201c"))
def test_cancel_cancels_whatever_follows_it(separator, reason):
    assert parser.parse(f"cancel{separator}{reason} now") == Cancel()


PIECES = [*(verb.name for verb in VERBS), *(option.flag for verb in VERBS for option in verb.options), *"\"'`,=\u201c"]
lines = st.lists(st.sampled_from([*PIECES, "docs", "a b", "please", "."]) | st.text(max_size=5), max_size=8).map(
    " ".join
)


@quick
@given(lines)
def test_no_line_crashes_the_parser_and_a_quoted_line_is_never_a_command(line):
    parser.parse(line)
    text = "\n".join(f"> @bot {part}" for part in line.splitlines() or [""])
    assert found(text) == []


@quick
@given(st.lists(st.text("abc'-.,=#é", min_size=1, max_size=6), min_size=2, max_size=5).map(" ".join))
def test_a_spelled_command_parses_back(reason):
    assert parser.parse(parser.spell("merge", {"force": reason})) == Merge(force=reason)


FORGERIES = ["Pull Request ", "resolved: https://h/o/r/pull/7", "This reverts ", "commit abcdef123", "[skip", " ci]"]
FORGERIES += ["ghstack dependencies: #7", "<!--", "-->", "[skip ci]", "\n", "\r", "\u2028", "\0", " "]


@quick
@given(st.lists(st.sampled_from(FORGERIES), max_size=12).map("".join))
def test_no_description_or_title_forges_a_record_line_or_skips_ci(text):
    written = f"{description.subject(text)} (#1)\n\n{description.describe(text)}"
    assert not message.resolved_pulls(written, Repo("o", "r")) and not message.reverted_commits(written)
    assert not message.dependencies(written) and "[skip ci]" not in written


@quick
@given(st.text(), st.text(), st.integers(0, 3000))
def test_a_record_survives_any_text_around_and_inside_it(text, branch, copies):
    written = Record(kind="request", pins={1: Pin(head="a", base=f"{branch}-->")})
    comment = body(f"{text}\n{Record(kind='end').line()}" * copies, written)
    assert record.read(comment) == written and len(comment) <= MAX_COMMENT
    assert comment.rpartition("\n")[2].count("-->") == 1


def test_a_record_of_the_first_format_still_opens():
    line = (
        '{"v":1,"kind":"request","command":"5.0","to":"al","pins":{"2":{"head":"a","base":"b"}},"waived":{"2":["c"]}}'
    )
    assert record.read(f"Merge started\n\n<!-- mergebot {line} -->") == Record(
        kind="request", command="5.0", to="al", pins={2: Pin(head="a", base="b")}, waived={2: ["c"]}
    )


def test_a_label_and_a_merge_in_one_comment_run_in_order(world):
    pull = world.pull(labels=[], fork=True)
    world.say(pull, "@mergebot label Topic: Not User Facing\n@mergebot merge", by="dave")
    assert world.landed() == [pull]


@pytest.mark.parametrize("names", ["release notes: core, BUG", "bug release notes: core", '"bug,release notes: core"'])
def test_label_names_as_people_type_them(world, names):
    issue = world.issue("It wobbles")
    world.say(issue, f"@mergebot label {names}", by="tess")
    assert issue.label_names == {"release notes: core", "bug"}
    world.say(issue, f"@mergebot unlabel {names}", by="tess")
    assert not issue.label_names


def test_an_unknown_label_is_never_created_and_changes_nothing(world):
    pull = world.pull(labels=[])
    answer = world.say(pull, '@mergebot label bug, "release notes: cor"')
    assert '    @mergebot label "bug" "release notes: core"' in answer
    assert not pull.label_names and "release notes: cor" not in world.repo.labels


def test_an_outside_author_may_set_only_the_open_labels(world):
    world.settings("release_notes: {exempt: no notes}\nlabels: {open: 'area: *'}")
    world.issue("Makes the label exist", labels=["area: gpu"])
    pull = world.pull(fork=True, labels=[])
    assert "needs triage" in world.say(pull, "@mergebot label bug", by="dave")
    assert "needs triage" in world.say(pull, "@mergebot label area: gpu", by="erin")
    world.say(pull, "@mergebot label area: gpu, no notes", by="dave")
    assert pull.label_names == {"area: gpu", "no notes"}


def test_labels_beyond_the_first_hundred_are_found(world):
    world.issue("Many", labels=[f"area {n}" for n in range(120)] + ["merged"])
    pull = world.pull()
    world.say(pull, "@mergebot label area 119\n@mergebot merge")
    assert pull.label_names == {"release notes: core", "area 119", "merged"}


def test_help_and_mistakes_are_answered_and_wake_nothing(world):
    pull, issue = world.pull(), world.issue("A question")
    listed = world.say(issue, "@mergebot help", by="dave")
    assert all(verb.usage in listed for verb in VERBS)
    assert "pull requests only" in world.say(issue, "@mergebot merge")
    assert "\n    @mergebot merge\n" in world.say(pull, "@mergebot merge @everyone <b>")
    assert "`@everyone <b>`" in world.said(pull) and not world.landed()


def test_only_listed_bots_give_commands(world):
    pull = world.pull()
    assert "Landed" not in world.say(pull, "@mergebot merge", by="renovate[bot]")
    world.delete(pull.comments[0])
    world.settings("bots: Renovate")
    assert "has no write access" in world.say(pull, "@mergebot merge", by="renovate")
    assert "Landed" in world.say(pull, "@mergebot merge", by="renovate[bot]")


def test_people_without_write_access_get_thirty_answers_an_hour(world):
    issue = world.issue("Noise")
    for _ in range(4):
        world.comment(issue, "@mergebot help\n" * 9, by="dave")
    world.sweep()
    assert len(world.bot_comments(issue)) == 31 and "30 commands an hour" in world.bot_comments(issue)[-1].body
    assert not world.say(issue, "@mergebot help", by="dave")
    assert world.say(issue, "@mergebot help", by="alice")
