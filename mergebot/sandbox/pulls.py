"""Branches and pull requests: what opening, pushing, retargeting and merging do."""

from collections.abc import Mapping

from mergebot.sandbox import issues, payloads
from mergebot.sandbox.model import Account, Activity, GitObject, Pull, Refusal, Repo
from mergebot.sandbox.objects import ZERO, Commit, Conflict, Signature, run_git


def _write_ref(repo: Repo, ref: str, sha: str) -> None:
    if sha == ZERO:
        run_git(repo.path, "update-ref", "-d", ref).check_returncode()
        return
    file, draft = repo.path / ref, repo.path / "draft-ref"
    file.parent.mkdir(parents=True, exist_ok=True)
    draft.write_text(sha + "\n")
    draft.replace(file)


def move(repo: Repo, actor: Account, branches: Mapping[str, str], kind: str | None = None) -> None:
    """Set branches as one push would. ZERO deletes."""
    refs = {f"refs/heads/{branch}": sha for branch, sha in branches.items()}
    for ref, sha in refs.items():
        _write_ref(repo, ref, sha)
    _moved(repo, actor, refs, kind)


def notice_pushes(repo: Repo, actor: Account) -> None:
    """Catch up with whatever git itself did to the repository's branches and tags."""
    listing = run_git(repo.path, "for-each-ref", "--format=%(refname) %(objectname)", "refs/heads", "refs/tags")
    gone = {ref: ZERO for ref in repo.refs if not ref.startswith("refs/pull/")}
    _moved(repo, actor, gone | dict(line.split(" ") for line in listing.stdout.decode().splitlines()))


def _moved(repo: Repo, actor: Account, refs: Mapping[str, str], kind: str | None = None) -> None:
    changes = [(ref, repo.refs.get(ref, ZERO), new) for ref, new in refs.items() if repo.refs.get(ref, ZERO) != new]
    for ref, _, new in changes:
        repo.refs[ref] = new
        if new == ZERO:
            del repo.refs[ref]
    arrived: dict[str, list[Commit]] = {}
    forced: dict[str, str] = {}
    for ref, old, new in changes:
        branch = ref.removeprefix("refs/heads/")
        moves = ZERO not in (old, new) and branch != ref
        arrived[branch] = repo.objects.between(old, new) if moves else []
        if moves and not any(old in commit.parents for commit in arrived[branch]):
            forced[branch] = old
        _announce_push(repo, actor, (ref, old, new), arrived[branch], branch in forced, kind)

    for pull in [*repo.pulls, *(repo.parent.pulls if repo.parent else [])]:
        if pull.state == "OPEN" and pull.head_repo is repo and pull.head_ref in arrived:
            _head_moved(pull, actor, pull.head_ref in forced)
        if pull.state == "OPEN" and pull.repo is repo and pull.base_ref in arrived:
            _base_moved(pull, actor, arrived[pull.base_ref], forced.get(pull.base_ref))
    if repo.closing_keywords:
        for commit in arrived.get(repo.default_branch, []):
            for issue in issues.closed_by(repo, commit.message):
                issues.close(issue, actor, GitObject(repo, commit.sha))


def _announce_push(
    repo: Repo, actor: Account, change: tuple[str, str, str], commits: list[Commit], forced: bool, kind: str | None
) -> None:
    ref, old, new = change
    is_branch = ref.startswith("refs/heads/")
    if is_branch:
        usual = "branch_creation" if old == ZERO else "branch_deletion" if new == ZERO else "push"
        activity = Activity(kind or ("force_push" if forced else usual), ref, old, new, actor, repo.hub.clock.now())
        repo.activity.append(activity)
    repo.hub.emit(
        "push",
        repo,
        actor,
        ref=ref,
        before=old,
        after=new,
        created=old == ZERO,
        deleted=new == ZERO,
        forced=forced,
        commits=[payloads.pushed_commit(commit) for commit in commits[-2048:]],
        head_commit=payloads.pushed_commit(repo.objects.commit(new)) if is_branch and new != ZERO else None,
        pusher={"name": actor.login},
    )


def _follow_branches(pull: Pull) -> None:
    pull.head = pull.head_repo.tip(pull.head_ref)
    pull.base = pull.repo.refs.get(f"refs/heads/{pull.base_ref}", pull.base)
    ref = f"refs/pull/{pull.number}/head"
    pull.repo.refs[ref] = pull.head
    _write_ref(pull.repo, ref, pull.head)


def _record_force(pull: Pull, actor: Account, kind: str, old: str, new: str) -> None:
    issues.record(pull, actor, kind, beforeCommit=GitObject(pull.repo, old), afterCommit=GitObject(pull.repo, new))


def _head_moved(pull: Pull, actor: Account, forced: bool) -> None:
    if not pull.head_repo.has_branch(pull.head_ref):
        issues.record(pull, actor, "HeadRefDeletedEvent", headRefName=pull.head_ref)
        issues.close(pull, actor)
        return
    old = pull.head
    _follow_branches(pull)
    if forced:
        _record_force(pull, actor, "HeadRefForcePushedEvent", old, pull.head)
    issues.announce(pull, actor, "synchronize", before=old, after=pull.head)
    if forced and pull.repo.objects.is_ancestor(pull.head, pull.base):
        issues.close(pull, actor)  # no commits are left


def _base_moved(pull: Pull, actor: Account, arrived: list[Commit], forced_from: str | None) -> None:
    if not pull.repo.has_branch(pull.base_ref):
        issues.record(pull, actor, "BaseRefDeletedEvent", baseRefName=pull.base_ref)
        issues.close(pull, actor)
    elif any(commit.sha == pull.head for commit in arrived):
        merges = (commit.sha for commit in arrived if pull.head in commit.parents[1:])
        _mark_merged(pull, actor, next(merges, pull.head))
    elif forced_from:
        _follow_branches(pull)
        _record_force(pull, actor, "BaseRefForcePushedEvent", forced_from, pull.base)


def _mark_merged(pull: Pull, actor: Account, sha: str) -> None:
    pull.state, pull.closed_at = "MERGED", pull.repo.hub.clock.now()
    pull.merge_commit, pull.merged_by = sha, actor
    issues.record(pull, actor, "MergedEvent", commit=GitObject(pull.repo, sha), mergeRefName=pull.base_ref)
    issues.record(pull, actor, "ClosedEvent", closer=None)
    issues.announce(pull, actor, "closed")


def open_pull(
    repo: Repo, author: Account, title: str, body: str, head_repo: Repo, head_ref: str, base_ref: str, draft: bool
) -> Pull:
    if not head_repo.has_branch(head_ref) or not repo.has_branch(base_ref):
        raise Refusal(422, f"Validation Failed: no branch {head_ref} or {base_ref}")
    ends = head_repo, head_ref, base_ref
    if any(pull.state == "OPEN" and (pull.head_repo, pull.head_ref, pull.base_ref) == ends for pull in repo.pulls):
        raise Refusal(422, f"A pull request already exists for {head_repo.owner.login}:{head_ref}.")
    head, base, now = head_repo.tip(head_ref), repo.tip(base_ref), repo.hub.clock.now()
    if not repo.objects.between(base, head):
        raise Refusal(422, f"No commits between {base_ref} and {head_ref}")
    pull = Pull(
        *(author, body, now, repo, len(repo.issues) + 1, title, now),
        head_repo=head_repo,
        head_ref=head_ref,
        head=head,
        base_ref=base_ref,
        base=base,
        draft=draft,
    )
    repo.issues[pull.number] = repo.hub.keep(pull)
    _follow_branches(pull)
    issues.announce(pull, author, "opened")
    return pull


def retarget(pull: Pull, actor: Account, base_ref: str) -> None:
    if base_ref == pull.base_ref:
        return
    if pull.state != "OPEN" or not pull.repo.has_branch(base_ref):
        raise Refusal(422, f"Cannot change the base branch to {base_ref}.")
    changes = {"base": {"ref": {"from": pull.base_ref}, "sha": {"from": pull.base}}}
    issues.record(pull, actor, "BaseRefChangedEvent", previousRefName=pull.base_ref, currentRefName=base_ref)
    pull.base_ref = base_ref
    _follow_branches(pull)
    issues.announce(pull, actor, "edited", changes=changes)


def reopen(pull: Pull, actor: Account) -> None:
    if pull.state == "OPEN":
        return
    branches_exist = pull.head_repo.has_branch(pull.head_ref) and pull.repo.has_branch(pull.base_ref)
    if (
        pull.state == "MERGED"
        or not branches_exist
        or not pull.repo.objects.is_ancestor(pull.head, pull.head_repo.tip(pull.head_ref))
    ):
        raise Refusal(422, "Could not open the pull request.")
    _follow_branches(pull)
    issues.reopen(pull, actor)


def merge(pull: Pull, actor: Account, method: str, title: str | None = None, message: str | None = None) -> str:
    """The green button, by `squash` or `merge`. Returns the new commit."""
    repo, objects = pull.repo, pull.repo.objects
    if pull.state != "OPEN" or pull.draft or pull.github_stack or repo.hub.clock.now() < pull.mergeable_at:
        raise Refusal(405, "Pull Request is not mergeable")
    if method == "squash" and not repo.allow_squash:
        raise Refusal(405, "Squash merges are not allowed on this repository.")
    if repo.rejects(f"refs/heads/{pull.base_ref}"):
        raise Refusal(405, "Repository rule violations found\n\nCannot update this protected ref.\n\n")
    tip, now = repo.tip(pull.base_ref), repo.hub.clock.now()
    try:
        tree = objects.apply(objects.merge_base(tip, pull.head), pull.head, tip)
    except Conflict:
        raise Refusal(405, "Pull Request is not mergeable") from None
    if method == "squash":
        parents, author, usual = [tip], pull.author, f"{pull.title} (#{pull.number})"
    else:
        source = f"{pull.head_repo.owner.login}/{pull.head_ref}"
        parents, author, usual = [tip, pull.head], actor, f"Merge pull request #{pull.number} from {source}"
    text = f"{title or usual}\n\n{pull.body if message is None else message}"
    sha = objects.write_commit(
        tree, parents, text, author.signature(now), Signature("GitHub", "noreply@github.com", now)
    )
    _mark_merged(pull, actor, sha)
    move(repo, actor, {pull.base_ref: sha}, "pr_merge")
    return sha
