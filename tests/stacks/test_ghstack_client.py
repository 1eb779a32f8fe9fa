"""Stacks that the real ghstack client submits, rebases and resubmits land."""

import os
import ssl
import subprocess
import sys

import pytest
import trustme


@pytest.fixture
def tls(tmp_path, monkeypatch):
    """ghstack speaks HTTPS only."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"):
        monkeypatch.setenv(name, str(tmp_path / "ca.pem"))
    return context


class Checkout:
    """Alice's clone."""

    def __init__(self, world, home):
        self.world, self.path = world, home / "widgets"
        self.path.mkdir(parents=True)
        token, host = world.hub.user_token("alice"), world.sandbox.url.removeprefix("https://")
        (home / "ghstackrc").write_text(
            f"[ghstack]\ngithub_url = {host}\ngithub_oauth = {token}\ngithub_username = alice\n"
        )
        (home / "gitconfig").write_text(
            f"[user]\nname = Alice\nemail = alice@example.com\n[http]\nextraHeader = Authorization: token {token}\n"
        )
        self.env = os.environ | {
            "HOME": str(home),
            "GHSTACKRC_PATH": str(home / "ghstackrc"),
            "GIT_CONFIG_GLOBAL": str(home / "gitconfig"),
        }
        self.run("git", "clone", f"{world.repo.url}.git", ".")

    def run(self, *command):
        done = subprocess.run(command, cwd=self.path, env=self.env, input="", capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    def commit(self, name, text, *options):
        (self.path / name).write_text(text)
        self.run("git", "add", name)
        self.run("git", "commit", *options)

    def ghstack(self, *options):
        self.run(sys.executable, "-m", "ghstack", *options)
        return self.world.repo.pulls


@pytest.mark.parametrize("options", [[], ["--direct"]], ids=["classic", "direct"])
def test_a_rebased_and_resubmitted_stack_lands(world, tmp_path, options):
    checkout = Checkout(world, tmp_path / "alice")
    checkout.commit("parser.py", "one\n", "-m", "Add a parser", "-m", "It reads widgets.")
    checkout.commit("parser.py", "one\ntwo\n", "-m", "Extend the parser")
    checkout.commit("cli.py", "draft\n", "-m", "Use the parser")
    checkout.ghstack(*options)
    world.commit({"before.txt": "trunk moved\n"})
    checkout.run("git", "pull", "--rebase", "origin", "main")
    checkout.commit("cli.py", "final\n", "--amend", "--no-edit")
    stack = checkout.ghstack(*options)
    for pull in stack:
        world.label(pull, "release notes: core"), world.approve(pull), world.ci(pull)
    world.commit({"after.txt": "trunk moved again\n"})
    trunk = world.files()

    reply = world.say(stack[-1], "@mergebot merge")

    assert len(stack) == 3 and world.landed() == stack, reply
    assert world.files() == trunk | {"parser.py": "one\ntwo\n", "cli.py": "final\n"}
    top, middle, bottom = world.log()[:3]
    assert [top.title, middle.title] == ["Use the parser (#3)", "Extend the parser (#2)"]
    assert bottom.message.startswith("Add a parser (#1)\n\nIt reads widgets.\n\nPull Request resolved: ")
    assert "ghstack dependencies: #1, #2" in top.message
    assert {commit.author.email for commit in (top, middle, bottom)} == {"alice@example.com"}
    assert all(pull.state != "OPEN" and "Merged" in pull.label_names for pull in stack)


@pytest.mark.parametrize("options", [[], ["--direct"]], ids=["classic", "direct"])
def test_the_rest_of_a_stack_still_depends_on_what_its_author_rebased_it_past(world, tmp_path, options):
    checkout = Checkout(world, tmp_path / "alice")
    checkout.commit("shim.py", "for now\n", "-m", "Add a shim")
    checkout.commit("shim.py", "for good\n", "-m", "Finish the shim")
    low, top = checkout.ghstack(*options)
    for pull in low, top:
        world.label(pull, "release notes: core"), world.approve(pull), world.ci(pull)
    world.say(low, "@mergebot merge")
    world.commit({"other.txt": "trunk moved\n"})
    checkout.run("git", "pull", "--rebase", "origin", "main")
    checkout.ghstack(*options)
    world.ci(top)

    reply = world.say(top, "@mergebot merge")

    assert world.landed() == [low, top] and world.files()["shim.py"] == "for good\n", reply
    assert "ghstack dependencies: #1\n" in world.log()[0].message
