from tests.history import one_run_per_command  # noqa: F401

CODE = "```python\nimport os\n\n\ndef main():\n    pass\n```"


def test_a_cherry_pick_keeps_the_blank_lines_in_code_and_closes_other_gaps(world):
    world.branch("release/0.4")
    pull = world.pull("Fix it", body=f"Before\n\n\n\n{CODE}\n\nSigned-off-by: Al <al@example.com>\n\nAfter")
    world.say(pull, "@mergebot merge")
    world.say(pull, "@mergebot cherry-pick --onto release/0.4 -c regression")

    [pick] = [opened for opened in world.repo.pulls if opened.base_ref == "release/0.4"]
    assert world.objects.commit(pick.head).message == (
        f"Fix it (#1)\n\nBefore\n\n{CODE}\n\nAfter\n\n(cherry picked from commit {world.sha()})\n\n"
        "Signed-off-by: Al <al@example.com>\n"
    )
