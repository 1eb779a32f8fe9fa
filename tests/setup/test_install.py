"""What a user gets from an installation."""

import importlib.metadata
import shutil
import subprocess
import sys
import venv
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]


def run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def test_help_imports_no_http_library():
    done = run(sys.executable, "-X", "importtime", "-c", "from mergebot.cli import main; main()", "--help")
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "demo" in done.stdout and "typer" in imported
    assert not imported & {"httpx", "httpcore", "requests", "urllib3", "github", "aiohttp", "http.client"}


def link_dependencies(distribution, site, extras=()):
    """Lend what it declares, and nothing else, from this environment. It saves a download."""
    for needed in map(Requirement, distribution.requires or ()):
        if not needed.marker or any(needed.marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            dependency = importlib.metadata.distribution(needed.name)
            for name in {file.parts[0] for file in dependency.files} - {"..", "__pycache__"}:
                if not (site / name).exists():
                    (site / name).symlink_to(dependency.locate_file(name))
            link_dependencies(dependency, site, needed.extras)


def test_the_wheel_runs_the_demo_outside_the_checkout(tmp_path):
    source, home = tmp_path / "source", tmp_path / "venv"
    shutil.copytree(ROOT / "mergebot", source / "mergebot", ignore=shutil.ignore_patterns("__pycache__"))
    for file in filter(Path.is_file, ROOT.iterdir()):
        shutil.copy(file, source)
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, source)
    shutil.rmtree(source)
    venv.create(home, symlinks=True)
    [wheel], [site] = tmp_path.glob("*.whl"), home.glob("lib/*/site-packages")
    run(sys.executable, "-m", "pip", "--python", home / "bin/python", "install", "--no-deps", "--no-index", wheel)
    link_dependencies(importlib.metadata.Distribution.at(next(site.glob("mergebot-*.dist-info"))), site)

    assert "Pull Request resolved:" in run(home / "bin/mergebot", "demo", cwd=tmp_path).stdout
