"""Words that several features share."""

from collections.abc import Iterable, Sequence

from mergebot.core.decision import Blocker, JobVerdict
from mergebot.core.model import Pull, Repo, is_bot
from mergebot.core.published import ADVICE_ONLY
from mergebot.core.text import code, codes, link, pulls

_RUNS = 5
_JOB_CAUSES = 6  # shown in one list, so that a refusal fits a screen


def blocker_list(blockers: Iterable[Blocker]) -> str:
    """Gives one line for each cause, however many pull requests share it."""
    causes: dict[object, list[Blocker]] = {}
    for blocker in blockers:
        cause = blocker.cause or blocker.reason, blocker.remedy, blocker.setting, blocker.details
        causes.setdefault(cause, []).append(blocker)
    lines, job_remedies = [], list[str]()
    for shared in causes.values():
        blocker, remedy = shared[0], shared[0].remedy
        if blocker.about_job:
            job_remedies.append(remedy)
            if len(job_remedies) > _JOB_CAUSES:
                continue
            if job_remedies.count(remedy) > 1:
                remedy = ""
        numbers = dict.fromkeys(each.pull for each in shared if each.pull)
        where = f"{pulls(numbers)}: " if numbers else ""
        setting = f" (`{blocker.setting}`)" if blocker.setting else ""
        lines.append(f"- {where}{blocker.reason} {remedy}".rstrip() + setting)
        lines += [f"  - {detail}" for detail in blocker.details]
    if len(job_remedies) > _JOB_CAUSES:
        lines.append(f"- And {len(job_remedies) - _JOB_CAUSES} more about jobs, which `mergebot explain` lists.")
    return "\n".join(lines)


def run_links(jobs: Iterable[JobVerdict]) -> str:
    """Links to the first few workflow runs and outside checks that these jobs belong to."""
    names = {(each.run.url or each.job.url): each.run.workflow or each.job.name for each in jobs}
    return ", ".join([link(code(name), url) for url, name in names.items() if url][:_RUNS])


def commit_link(sha: str, repo: Repo) -> str:
    return link(f"`{sha[:7]}`", repo.commit_url(sha))


def mention(login: str) -> str:
    return code(login) if is_bot(login) else f"@{login}"


def already_landed(sha: str, repo: Repo) -> str:
    return f"This has already landed, as {commit_link(sha, repo)}."


def failed(what: str, login: str, why: str) -> str:
    return f"## {what} failed\n\n{why}\n\n{mention(login)}, I changed nothing."


def github_said(error: str) -> str:
    return code(error, 1000)


def advice_only() -> str:
    return f"{ADVICE_ONLY} Use GitHub's own buttons, or git. A maintainer can change that in `.github/mergebot.yml`."


def rejected(branch: str, words: str) -> str:
    if words == ADVICE_ONLY:
        return words
    return (
        f"GitHub would not take the push to {code(branch)}: {code(words, 1500)} "
        "If that is a rule, the App needs to be on its bypass list."
    )


def no_branch(branch: str) -> str:
    return f"There is no branch {code(branch)}."


def conflicts(number: int, branch: str, paths: Sequence[str]) -> str:
    return f"#{number} conflicts with {code(branch)} in {codes(paths, 20)}."


def has_already(branch: str, numbers: Sequence[int]) -> str:
    return f"{code(branch)} already has the change of {pulls(numbers)}."


def not_landed(trunk: str) -> str:
    return f"The history of {code(trunk)} has no commit that lands this pull request."


def unclear_landing(number: int) -> str:
    return f"I cannot tell which commits on trunk belong to #{number}, so this has to be done by hand."


def origin(original: Pull) -> str:
    return f"This is the change of #{original.number}, so {mention(original.author)} counts as its author."
