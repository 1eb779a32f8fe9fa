"""Random runs of land, revert, reland and rebase give the trees that plain git gives in a work tree.

HISTORY_SEEDS=100 runs more of them.
"""

import os
import random
import subprocess

import pytest

from mergebot.sandbox import ghstack
from mergebot.sandbox.objects import File, git_environment
from tests.history import one_run_per_command  # noqa: F401

SEEDS = range(int(os.environ.get("HISTORY_SEEDS", "1")))
STEPS = 8
KINDS = ("edit", "rename", "mode", "binary", "submodule", "link", "delete")


class Files:
    """Edits that never conflict on their way in: each stack has its own files, and trunk its own lines in them."""

    def __init__(self, rng, folder):
        self.rng, self.folder, self.text, self.mode = rng, folder, f"{folder}/text", "100644"
        self.lines = [f"{folder} line {number} {rng.random()}\n" for number in range(40)]
        self.start = {self.text: "".join(self.lines)} | {f"{folder}/old{n}": f"{rng.random()}\n" for n in range(9)}
        self.start |= {f"{folder}/blob": self._binary(), f"{folder}/module": self._pointer()}
        self.trunk_lines, self.doomed = list(self.lines), list(range(9))

    def _binary(self):
        return b"\0" + self.rng.randbytes(64)

    def _pointer(self):
        return File(self.rng.randbytes(20).hex(), "160000")

    def change(self, kinds):
        files = {}
        if "rename" in kinds:
            files[self.text], self.text = None, f"{self.folder}/moved{self.rng.randrange(10**6)}"
        if "edit" in kinds:
            self.lines[self.rng.randrange(5)] = f"edited {self.rng.random()}\n"
        if "mode" in kinds:
            self.mode = "100755" if self.mode == "100644" else "100644"
        if {"rename", "edit", "mode"} & set(kinds):
            files[self.text] = File("".join(self.lines), self.mode)
        more = {"binary": ("blob", self._binary()), "submodule": ("module", self._pointer())}
        more |= {
            "link": ("link", File(f"to{self.rng.random()}", "120000")),
            "delete": (f"old{self.doomed.pop()}", None),
        }
        return files | {f"{self.folder}/{name}": content for kind, (name, content) in more.items() if kind in kinds}

    def trunk_edit(self, world):
        """The last line of the text, under whatever name and mode trunk has it now."""
        rows = world.objects.git("ls-tree", "-r", world.sha(), f"{self.folder}/").splitlines()
        [(mode, path)] = [(row[:6], row.split("\t")[1]) for row in rows if "/text" in row or "/moved" in row]
        kept = world.files()[path].splitlines(keepends=True)[:-1]
        return {path: File("".join([*kept, f"trunk {self.rng.random()}\n"]), mode)}


class PlainGit:
    def __init__(self, world, path):
        self.path = path
        path.mkdir()
        self.git("clone", "--quiet", "--shared", str(world.repo.path), ".")

    def git(self, *args):
        command = ["git", "-c", "user.name=Plain", "-c", "user.email=plain@example.com", *args]
        done = subprocess.run(command, cwd=self.path, env=git_environment(), capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def do(self, *args):
        """The new commit, and its tree."""
        self.git(*args)
        return self.git("rev-parse", "HEAD", "HEAD^{tree}").split()


@pytest.mark.parametrize("seed", SEEDS)
def test_trunk_is_what_cherry_pick_and_revert_give(world, tmp_path, seed):
    rng = random.Random(seed)
    sources = [Files(rng, "stacked"), Files(rng, "chained")]
    world.commit(sources[0].start | sources[1].start)
    stacks, written = [], {}
    for source, make in zip(sources, (world.stack, world.chain), strict=True):
        kinds, depth = rng.sample(KINDS, len(KINDS)), rng.randint(1, 3)  # every stack has every kind of change
        parts = {f"{source.folder} {n}": source.change(kinds[n::depth]) for n in range(depth)}
        stacks.append(make(parts, body="It may move a submodule."))
    for pull in (each for stack in stacks for each in stack):
        written[pull] = world.sha(ghstack.orig_branch(pull)) if ghstack.is_ghstack(pull) else pull.head
    plain, picked = PlainGit(world, tmp_path / "plain"), {}
    below, successor = {}, {pull: pull for pull in written}  # what each landed on top of; its reland, if it has one
    deeds = []

    def land(stack, pull):
        for part in stack[: stack.index(pull) + 1]:
            world.approve(successor[part]), world.ci(successor[part])
        reply = world.say(successor[pull], "@mergebot merge")
        for part in stack[: stack.index(pull) + 1]:
            if part not in picked:
                picked[part], _ = plain.do("cherry-pick", written[part])
                below[part] = stack[: stack.index(part)]
        return reply

    def revert(stack, pull):
        reply = world.say(successor[pull], '@mergebot revert -m "it broke trunk" -c weird')
        for part in [each for each in reversed(stack) if each in picked and (each is pull or pull in below[each])]:
            plain.git("revert", "--no-edit", picked.pop(part))
            if successor[part].state == "MERGED":
                successor[part] = world.repo.pulls[-1]
        return reply

    def rebase(stack, pull):
        plain.git("cherry-pick", world.commit(sources[stacks.index(stack)].trunk_edit(world)))
        reply = world.say(successor[stack[-1]], "@mergebot rebase")
        assert "Rebased" in reply and world.objects.is_ancestor(world.sha(), successor[stack[-1]].head), reply
        return reply

    for _ in range(STEPS):
        stack = rng.choice(stacks)
        pull = rng.choice(stack)
        untouched = not any(part in picked for part in stack)
        deed = revert if pull in picked else rebase if untouched and rng.random() < 0.4 else land
        deeds.append(f"{deed.__name__} {pull}: {deed(stack, pull)[:200]}")
        assert world.log()[0].tree == plain.git("rev-parse", "HEAD^{tree}"), "\n".join(deeds)
        print(deeds[-1].partition(":")[0])
        assert all((successor[part].state == "OPEN") == (part not in picked) for part in stack), "\n".join(deeds)
