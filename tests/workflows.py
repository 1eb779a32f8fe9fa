"""Builds workflow files for tests."""

import yaml

USUAL = {"pull_request": None, "push": {"branches": ["main"]}}
EVERYWHERE = {"pull_request": None, "push": None}


def workflow(jobs, on=USUAL, name="CI"):
    """The file that the sandbox's workflow of this name has. A job that does not say otherwise runs a script."""
    usual = {"runs-on": "ubuntu-latest", "steps": [{"run": "./ci.sh"}]}
    document = {
        "name": name,
        "on": on,
        "jobs": {id_: job if "uses" in job else usual | job for id_, job in jobs.items()},
    }
    return {f".github/workflows/{name.lower()}.yml": yaml.safe_dump(document, sort_keys=False)}
