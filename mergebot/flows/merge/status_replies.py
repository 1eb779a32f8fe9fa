"""The status comment."""

from collections import Counter
from collections.abc import Iterator, Sequence
from urllib.parse import quote

from mergebot.core import failed_request
from mergebot.core.config.settings import Settings
from mergebot.core.decision import Decision, JobVerdict, Outcome, Verdict, alike
from mergebot.core.model import Pull, Repo, State
from mergebot.core.text import code, count, link
from mergebot.gate.checks import describe
from mergebot.replies.body import MAX_COMMENT
from mergebot.replies.common import blocker_list, commit_link

SECTIONS = {
    Verdict.NEW: "NEW FAILURES",
    Verdict.UNKNOWN: "UNKNOWN",
    Verdict.UNTESTED: "UNTESTED",
    Verdict.INFRA: "INFRASTRUCTURE",
    Verdict.BROKEN_TRUNK: "BROKEN TRUNK",
    Verdict.FLAKY: "FLAKY",
    Verdict.UNSTABLE: "UNSTABLE",
    Verdict.WAIVED: "WAIVED",
    Verdict.PENDING: "PENDING",
}
_DETAIL = ((30, 10), (20, 3), (10, 1), (3, 0))  # causes per section and failures per cause, tried until the text fits
_INVITATION = "You can merge normally!"
_READABLE = MAX_COMMENT // 2


def headline(decision: Decision, merging: bool = False, only_advises: bool = False) -> str:
    jobs = [each for each in decision.jobs if each.pull == decision.pull.number]
    jobs = [each for each in jobs if not each.sums_up]
    verdicts = Counter(each.verdict for each in jobs if not each.excused)
    unrelated = sum(each.excused for each in jobs)
    tally = [
        (verdicts[Verdict.NEW], "new failure"),
        (verdicts[Verdict.UNKNOWN], "unexplained failure"),
        (verdicts[Verdict.UNTESTED], "untested job"),
        (verdicts[Verdict.FLAKY], "flaky failure"),
        (verdicts[Verdict.INFRA], "infrastructure failure"),
        (verdicts[Verdict.PENDING], "pending job"),
        (unrelated, "unrelated failure"),
    ]
    figures = ", ".join(count(*pair) for pair in tally if pair[0])
    if decision.landing:
        lead = "This has landed."
    elif decision.outcome is Outcome.REFUSE:
        lead = "This cannot merge yet."
    elif only_advises:
        lead = _INVITATION if decision.outcome is Outcome.LAND else "Waiting for CI."
    elif merging:
        lead = "A merge is waiting."
    elif (failed := failed_request.last_on(decision.pull)) and failed.stands:
        lead = "The last request failed."
    else:
        lead = _INVITATION if decision.outcome is Outcome.LAND else "A merge would wait."
    return f"{lead} ({figures})" if figures else lead


def status(decision: Decision, settings: Settings, repo: Repo, merging: bool, notes: Sequence[str] = ()) -> str:
    pull, only_advises = decision.pull, settings.landing.method == "none"
    jobs = [each for each in decision.jobs if each.pull == pull.number]
    facts = f"Head {commit_link(pull.head, repo)}"
    if decision.stack:
        facts += f", merge base {commit_link(decision.stack.top.merge_base, repo)}"
    ran = [each.job.state for each in jobs if each.job.state is not State.SKIPPED]
    facts += f". {ran.count(State.PASSED)} of {count(len(ran), 'job')} passed." if ran else "."
    parts = [
        f"### {headline(decision, merging, only_advises)}",
        facts,
        " · ".join(_links(decision, settings, repo)),
        "" if merging or decision.landing or only_advises else _last_failure(pull),
        *decision.notes,
        *notes,
    ]
    others = [each for each in decision.blockers if not (each.about_job and each.pull == pull.number)]
    if others and not decision.landing:
        more = [f"- and {len(others) - 30} more"] if len(others) > 30 else []
        parts += ["**In the way of a merge**", "\n".join([blocker_list(others[:30]), *more])]
    for detail in _DETAIL:
        sections = [_section(verdict, jobs, settings, decision, *detail) for verdict in SECTIONS]
        text = "\n\n".join(filter(None, [*parts, *sections]))
        if len(text) <= _READABLE:
            break
    return text


def for_a_reply(text: str) -> str:
    """Gives the headline for a comment that is never edited, and so must invite no merge."""
    return text.partition("\n")[0].lstrip("# ").replace(_INVITATION, "Nothing was in the way when you asked.")


def overtaken(sha: str, repo: Repo) -> str:
    return f"### This has landed, as {commit_link(sha, repo)}."


def page_link(dashboard: str, repo: Repo, number: int) -> str:
    return link("See each failure beside trunk's", f"{dashboard}/{repo}/pull/{number}")


def _last_failure(pull: Pull) -> str:
    failed = failed_request.last_on(pull)
    if failed is None:
        return ""
    if failed.stands:
        return f"No request is waiting. {link('My reply', failed.reply.url)} says why, and what to do next."
    return f"The last request {link('failed', failed.reply.url)}, and no other is waiting."


def _links(decision: Decision, settings: Settings, repo: Repo) -> Iterator[str]:
    values = {"{number}": str(decision.pull.number), "{head}": decision.pull.head, "{repo}": quote(str(repo))}
    for title, url in settings.links.items():
        for key, value in values.items():
            url = url.replace(key, value)
        yield link("".join(f"\\{letter}" if letter in "\\[]<>`*_@&" else letter for letter in title), url)


def _section(
    verdict: Verdict, jobs: Sequence[JobVerdict], settings: Settings, decision: Decision, most: int, failures: int
) -> str:
    found = [each for each in jobs if each.verdict is verdict]
    if verdict is Verdict.PENDING:  # running jobs are only counted, or every finished job would mean an edit of names
        found = [each for each in found if each.signatures or each.job.finished_at]
    if not found:
        return ""
    lines = [f"**{SECTIONS[verdict]}** ({len(found)})", ""]
    groups, remedies = alike(found), set[str]()
    for group in groups[:most]:
        lines += _cause(group, "" if group[0].remedy in remedies else group[0].remedy, failures)
        remedies.add(group[0].remedy)
    if groups[most:]:
        lines.append(f"- and {count(sum(map(len, groups[most:])), 'more job')}")
    if verdict is Verdict.BROKEN_TRUNK and decision.stack:
        target = (
            code(settings.stable_branch) if settings.stable_branch else f"{code(decision.stack.trunk)} once it is fixed"
        )
        lines += ["", f"To be rid of these, rebase onto {target}."]
    return "\n".join(lines)


def _cause(group: Sequence[JobVerdict], remedy: str, most: int) -> Iterator[str]:
    each, shown = group[0], group[0].failures
    evidence = ", ".join(link(item.title, item.url) for item in each.evidence[-3:])
    seen = f"Compare {evidence}." if evidence else ""
    yield " ".join(filter(None, ["-", describe(group), each.excuse, remedy, seen]))
    yield from (f"  - {code(signature)}" for signature in shown[:most])
    if most and len(shown) > most:
        yield f"  - and {len(shown) - most} more"
    if most and each.unexplained and (old := len(each.signatures) - len(each.unexplained)):
        yield f"  - besides {count(old, 'failure')} known already"
