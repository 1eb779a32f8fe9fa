from tests.history import one_run_per_command  # noqa: F401

DAY = 86400


def prefixes(world):
    return {ref.removeprefix("refs/heads/").rpartition("/")[0] for ref in world.repo.refs if "/gh/" in ref}


def prefix(pull):
    return pull.head_ref.removesuffix("/head")


def prune(world, *options, **more):
    return world.cli("prune", "--repo", "acme/widgets", *options, **more)


def test_only_old_landed_and_unused_branches_go(world):
    old, base, reused, reverted, waiting = world.stack(5)
    [abandoned], [recent] = world.stack(1), world.stack(1)
    world.say(reverted, "@mergebot merge")
    world.say(reverted, '@mergebot revert -m "it broke trunk" -c weird')
    world.close(reverted), world.close(abandoned), world.label(abandoned, "Merged")
    world.pull(base=base)
    world.commit(branch=reused.head_ref)
    world.clock.advance(31 * DAY)
    world.say(recent, "@mergebot merge")
    every = prefixes(world)

    listed = prune(world)
    assert listed.code == 0 and f"{prefix(old)}/{{base,head,orig}}" in listed.out and "--yes" in listed.out
    assert prefixes(world) == every and listed.out.count("landed") == 1

    assert prune(world, "--yes").code == 0
    assert prefixes(world) == every - {prefix(old)} and waiting.state == "OPEN"
    assert "No pull request" in prune(world).out


def test_a_push_meanwhile_keeps_its_branches(world):
    busy, quiet = world.stack(2)
    world.say(quiet, "@mergebot merge")
    world.clock.advance(2 * DAY)
    refused = prune(world, "--older-than", "1d", "--yes", by="dave")
    assert refused.code == 2 and "write access" in refused.err
    world.sandbox.before("receive-pack", lambda: world.commit(branch=busy.head_ref) and None)

    outcome = prune(world, "--older-than", "1d", "--yes")

    assert outcome.code == 1 and "kept" in outcome.out and prefixes(world) == {prefix(busy)}
    assert world.repo.has_branch(busy.base_ref)


def test_a_wrong_age_is_named(world):
    outcome = prune(world, "--older-than", "soon")
    assert outcome.code == 2 and "--older-than should be a time such as" in outcome.err
