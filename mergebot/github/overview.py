"""The repository as a whole, in the one request that starts every run."""

from collections.abc import Mapping
from dataclasses import dataclass

from mergebot.core.config import loader
from mergebot.core.freezes import Issue
from mergebot.core.model import Repo
from mergebot.core.stack import Person
from mergebot.errors import MergebotError
from mergebot.github import freezes, protection
from mergebot.github.api import PAGE, Api

FILES = tuple(path for right_and_wrong in loader.WRONG_NAMES.items() for path in right_and_wrong)


class NoCommits(MergebotError):
    pass


@dataclass(frozen=True)
class Overview:
    repo: Repo  # in GitHub's own letter case
    id: int  # it outlives a rename, and no other repository ever has it
    node_id: str
    me: str
    my_id: int
    is_private: bool
    can_squash: bool
    default_branch: str
    tip: str
    files: loader.ConfigTexts  # those of FILES that the default branch has
    labels: Mapping[str, str]  # name: id, of the first hundred
    has_more_labels: bool
    protection: protection.Shown  # the default branch's
    freezes: tuple[Issue, ...]  # open and labelled, by anyone

    @property
    def committer(self) -> Person:
        return Person(self.me, f"{self.my_id}+{self.me}@users.noreply.github.com")


def read(api: Api) -> Overview:
    files = " ".join(
        f'f{n}: object(expression: "HEAD:{path}") {{ ... on Blob {{ text isTruncated }} }}'
        for n, path in enumerate(FILES)
    )
    data = protection.asking(
        lambda rules: api.query(
            f"""id databaseId nameWithOwner isPrivate squashMergeAllowed
            defaultBranchRef {{ name target {{ oid }} {rules} }}
            labels(first: 100) {{ {PAGE} nodes {{ id name }} }} {files} {freezes.OPEN}""",
            beside={"viewer": "viewer { login databaseId }"},
            tolerate=["NOT_FOUND"],
        )
    )
    if data["defaultBranchRef"] is None:
        raise NoCommits(f"{api.repo} has no commits yet.")
    owner, name = data["nameWithOwner"].split("/")
    blobs = {path: data[f"f{n}"] for n, path in enumerate(FILES)}
    return Overview(
        repo=Repo(owner, name, api.repo.server),
        id=data["databaseId"],
        node_id=data["id"],
        me=data["viewer"]["login"],
        my_id=data["viewer"]["databaseId"],
        is_private=data["isPrivate"],
        can_squash=data["squashMergeAllowed"],
        default_branch=data["defaultBranchRef"]["name"],
        tip=data["defaultBranchRef"]["target"]["oid"],
        files={path: None if blob["isTruncated"] else blob["text"] for path, blob in blobs.items() if blob},
        labels={label["name"]: label["id"] for label in data["labels"]["nodes"]},
        has_more_labels=data["labels"]["pageInfo"]["hasNextPage"],
        protection=protection.shown(api, data["defaultBranchRef"]),
        freezes=freezes.open_in(api, data),
    )


def id_of(api: Api, name: str) -> str | None:
    """Of the repository that has or had this owner/name: GitHub follows renames and transfers."""
    parts = dict(zip(("owner", "name"), (("String!", part) for part in name.split("/")), strict=False))
    found = api.ask("repository(owner: $owner, name: $name) { id }", parts, ["NOT_FOUND", "FORBIDDEN"])["repository"]
    return found["id"] if found else None
