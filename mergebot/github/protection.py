"""Reads a branch's rulesets and classic protection."""

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import quote

from mergebot.core.protection import MERGE_METHODS, CommitPattern, Protection, RequiredCheck
from mergebot.errors import ApiRefused, Unavailable
from mergebot.github.api import PAGE, Api
from mergebot.github.client import Json

T = TypeVar("T")
_PATTERNS: dict[str, Any] = {
    "COMMIT_MESSAGE_PATTERN": "message",
    "COMMIT_AUTHOR_EMAIL_PATTERN": "author's email",
    "COMMITTER_EMAIL_PATTERN": "committer's email",
}
# A fast-forward by plain commits breaks none of these. UPDATE keeps out all but the bypass list, as GitHub sees to.
_KEPT_ANYWAY = {
    *("CREATION", "DELETION", "NON_FAST_FORWARD", "REQUIRED_LINEAR_HISTORY", "UPDATE", "MAX_REF_UPDATES"),
    *("BRANCH_NAME_PATTERN", "TAG", "TAG_NAME_PATTERN", "AUTHORIZATION", "COPILOT_CODE_REVIEW"),
}
# An enterprise's or organisation's rules for the repository itself, which GitHub lists among each branch's.
_ABOUT_THE_REPOSITORY = {f"REPOSITORY_{what}" for what in ("CREATE", "DELETE", "NAME", "TRANSFER", "VISIBILITY")}
_UNNAMED = "UNKNOWN"  # GraphQL's type for a rule that only REST can name
_GUARDING_RULES = {"PULL_REQUEST", "REQUIRED_STATUS_CHECKS", "UPDATE", "MERGE_QUEUE"}
_RULE = """type parameters {
  ... on PullRequestParameters { requiredApprovingReviewCount dismissStaleReviewsOnPush requireCodeOwnerReview
    requireLastPushApproval requiredReviewThreadResolution }
  ... on RequiredStatusChecksParameters {
    strictRequiredStatusChecksPolicy requiredStatusChecks { context integrationId } }
  ... on CommitMessagePatternParameters { operator pattern negate }
  ... on CommitAuthorEmailPatternParameters { operator pattern negate }
  ... on CommitterEmailPatternParameters { operator pattern negate }
}"""
_CLASSIC = """branchProtectionRule {
  requiresApprovingReviews requiredApprovingReviewCount dismissesStaleReviews requireLastPushApproval
  requiresCodeOwnerReviews requiresConversationResolution requiresCommitSignatures requiresDeployments lockBranch
  requiresStatusChecks requiresStrictStatusChecks requiredStatusChecks { context app { databaseId } }
}"""
_OPEN_TO_ALL = f"""rules(first: 100) {{ {PAGE} nodes {{ {_RULE} }} }}
refUpdateRule {{ requiredApprovingReviewCount requiredStatusCheckContexts requiresCodeOwnerReviews
  requiresConversationResolution requiresSignatures }}"""


@dataclass(frozen=True)
class Shown:
    """What GraphQL shows of a branch's protection. It is not complete without `not_shown`."""

    protection: Protection
    classic_unknown: bool = False  # the token may not even ask whether there is any
    kinds: tuple[str, ...] = ()  # the type of each rule


@dataclass(frozen=True)
class BranchGuard:
    """Whether a branch is protected, without the details. It is cheap enough to ask of many branches at once."""

    protected: bool
    may_force: bool


def asking(ask: Callable[[str], T]) -> T:
    """Calls `ask` with the fields of a Ref that `shown` needs."""
    return _asking(ask, _OPEN_TO_ALL, _CLASSIC)


def asking_for_guard(ask: Callable[[str], T]) -> T:
    """Calls `ask` with the fields of a Ref that `guard_of` needs, `name` among them."""
    return _asking(ask, "name rules(first: 100) { nodes { type } }", "branchProtectionRule { id }")


def _asking(ask: Callable[[str], T], open_to_all: str, classic: str) -> T:
    """Asks for all the fields, and again without `classic` if the token lacks the Administration permission."""
    try:
        return ask(f"{open_to_all} {classic}")
    except ApiRefused as error:
        if error.status != 403:
            raise
        return ask(open_to_all)


def guard_of(api: Api, ref: Json) -> BranchGuard:
    """Says whether a branch is protected. That costs a request if the token could not ask for the classic rule."""
    rules = {rule["type"] for rule in (ref["rules"] or {"nodes": ()})["nodes"]}
    classic = ref["branchProtectionRule"] if "branchProtectionRule" in ref else has_classic(api, ref["name"])
    return BranchGuard(protected=bool(classic or rules & _GUARDING_RULES), may_force="NON_FAST_FORWARD" not in rules)


def read(api: Api, branch: str) -> Shown:
    name = [f"refs/heads/{branch}"]
    [ref] = asking(lambda fields: api.each(f"ref(qualifiedName: $it) {{ {fields} }}", "String!", name))
    return shown(api, ref) if ref else Shown(Protection())


def shown(api: Api, ref: Json) -> Shown:
    rules = ref["rules"] or {"nodes": [], "pageInfo": {"hasNextPage": False}}
    if None in rules["nodes"]:
        raise Unavailable("GitHub's list of rules came back incomplete.")
    parts = [_rule(rule["type"], rule["parameters"]) for rule in rules["nodes"] if rule["type"] != _UNNAMED]
    if rules["pageInfo"]["hasNextPage"]:
        parts.append(Protection(unsupported=("more than 100 rules",)))
    if ref.get("branchProtectionRule"):
        parts.append(_classic(ref["branchProtectionRule"]))
    elif ref["refUpdateRule"]:
        parts.append(_visible_part(ref["refUpdateRule"]) | Protection(unreadable=not api.observer))
    # refUpdateRule is null for a viewer whom the rule does not bind, so its absence proves nothing.
    unknown = "branchProtectionRule" not in ref and not ref["refUpdateRule"]
    kinds = tuple(rule["type"] for rule in rules["nodes"])
    return Shown(functools.reduce(operator.or_, parts, Protection()), unknown, kinds)


def has_classic(api: Api, branch: str) -> bool:
    """Says whether a branch has classic protection. It needs no Administration permission."""
    return bool(api.client.rest("GET", f"{api.path}/branches/{quote(branch)}").get("protection", {}).get("enabled"))


def not_shown(api: Api, branch: str, seen: Shown) -> Protection:
    """Reads through REST what GraphQL left out. That costs a request only if there can be something."""
    if not seen.protection.pull_request_rule and _UNNAMED not in seen.kinds:
        return Protection()
    rules = list(api.client.pages(f"{api.path}/rules/branches/{quote(branch)}"))
    return _newer_parameters(rules) | _unnamed(rules, seen.kinds)


def _unnamed(rules: Sequence[Json], kinds: Sequence[str]) -> Protection:
    """The rules that GraphQL could not name. One that REST does not name either cannot be honoured."""
    wanted = kinds.count(_UNNAMED)
    names = [rule["type"].upper() for rule in rules if wanted and rule["type"].upper() not in kinds]
    names += [_UNNAMED] * (wanted - len(names))
    return functools.reduce(operator.or_, (_rule(name, None) for name in names), Protection())


def _newer_parameters(rules: Sequence[Json]) -> Protection:
    """Of pull request rules. They are left to REST, since a field that an older server lacks fails a whole query."""
    found = Protection()
    for rule in rules:
        given = (rule.get("parameters") or {}) if rule["type"] == "pull_request" else {}
        teams = any(each["minimum_approvals"] for each in given.get("required_reviewers") or ())
        found |= Protection(
            merge_methods=frozenset(given.get("allowed_merge_methods") or MERGE_METHODS),
            one_more_for_copilot=bool(given.get("require_extra_approval_for_unattributed_changes")),
            unsupported=("required_reviewers",) if teams else (),
        )
    return found


def _rule(kind: str, given: Json) -> Protection:
    if kind == "PULL_REQUEST" and given:
        return Protection(
            pull_request_rule=True,
            approvals=given["requiredApprovingReviewCount"],
            dismiss_stale=given["dismissStaleReviewsOnPush"],
            last_push_approval=given["requireLastPushApproval"],
            code_owners=given["requireCodeOwnerReview"],
            resolved_conversations=given["requiredReviewThreadResolution"],
        )
    if kind == "REQUIRED_STATUS_CHECKS" and given:
        checks = tuple(RequiredCheck(each["context"], each["integrationId"]) for each in given["requiredStatusChecks"])
        return Protection(checks=checks, up_to_date=bool(checks) and given["strictRequiredStatusChecksPolicy"])
    if kind in _PATTERNS and given:
        return Protection(patterns=(CommitPattern(_PATTERNS[kind], **given),))
    if kind == "REQUIRED_SIGNATURES":
        return Protection(signatures=True)
    if kind == "REQUIRED_REVIEW_THREAD_RESOLUTION":
        return Protection(resolved_conversations=True)
    return Protection() if kind in _KEPT_ANYWAY | _ABOUT_THE_REPOSITORY else Protection(unsupported=(kind.lower(),))


def _classic(rule: Json) -> Protection:
    listed = rule["requiredStatusChecks"] or () if rule["requiresStatusChecks"] else ()
    checks = tuple(RequiredCheck(each["context"], each["app"] and each["app"]["databaseId"]) for each in listed)
    beyond = {"required_deployments": rule["requiresDeployments"], "lock_branch": rule["lockBranch"]}
    return Protection(
        checks=checks,
        up_to_date=bool(checks) and rule["requiresStrictStatusChecks"],
        approvals=rule["requiredApprovingReviewCount"] or 0 if rule["requiresApprovingReviews"] else 0,
        dismiss_stale=rule["dismissesStaleReviews"],
        last_push_approval=rule["requireLastPushApproval"],
        code_owners=rule["requiresCodeOwnerReviews"],
        resolved_conversations=rule["requiresConversationResolution"],
        signatures=rule["requiresCommitSignatures"],
        unsupported=tuple(name for name, is_on in beyond.items() if is_on),
    )


def _visible_part(rule: Json) -> Protection:
    return Protection(
        checks=tuple(RequiredCheck(name) for name in rule["requiredStatusCheckContexts"] or () if name),
        approvals=rule["requiredApprovingReviewCount"] or 0,
        code_owners=rule["requiresCodeOwnerReviews"],
        resolved_conversations=rule["requiresConversationResolution"],
        signatures=rule["requiresSignatures"],
    )
