"""edgeid as users get it: installed outside the checkout, on the oldest and the newest Python."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import drawn_leaves
import pytest

pytestmark = pytest.mark.install

PROJECT = Path(__file__).parents[1]
PYTHONS = ["3.11", "3.13"]
PINNED = ["--constraint", PROJECT / "constraints.txt"]
SPECIES = ["Acer fictum", "Salix ficta"]
# Without this capability, root is bound by permissions too.
UNPRIVILEGED = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]


def run(*command, cwd=None, **variables):
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment = {name: value for name, value in (inherited | variables).items() if value}
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the checkout as it is now, committed or not."""
    folder = tmp_path_factory.mktemp("repository")
    git = ["git", f"--git-dir={folder}/.git", f"--work-tree={PROJECT}"]
    run("git", "init", folder)
    run(*git, "add", "--all", cwd=PROJECT)
    run(*git, "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "All")
    run("git", "checkout", ".", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, repository)
    return next(folder.iterdir())


class Installation:
    """A virtual environment, and a folder to work in. Its home folder cannot be written."""

    def __init__(self, folder, version):
        self.folder, self.venv = folder, folder / "venv"
        (folder / "home").mkdir(0o500)
        (folder / "tmp").mkdir()
        drawn_leaves.write_photos(folder / "photos", count=6, species=SPECIES)
        drawn_leaves.write_photos(folder / "inbox", count=1, species=SPECIES, first_seed=100)
        try:
            run(f"python{version}", "-m", "venv", self.venv, PYENV_VERSION=version)
        except (FileNotFoundError, AssertionError) as error:
            stop = pytest.fail if os.environ.get("CI") else pytest.skip
            stop(f"python{version} is neither on the PATH nor in pyenv: {error}")

    def install(self, *arguments):
        run(self.venv / "bin/pip", "install", *PINNED, *arguments)

    def run(self, program, *arguments, kernels=None):
        return run(
            *(UNPRIVILEGED if os.geteuid() == 0 else []),
            self.venv / "bin" / program,
            *arguments,
            cwd=self.folder,
            HOME=self.folder / "home",
            TMPDIR=self.folder / "tmp",
            XDG_CACHE_HOME=None,
            NUMBA_CACHE_DIR=kernels,
        )

    def files(self):
        """Return the names of the installed package's files."""
        (package,) = self.venv.glob("lib/*/site-packages/edgeid")
        files = [path for path in package.rglob("*") if path.is_file() and path.suffix != ".pyc"]
        return {str(path.relative_to(package)) for path in files}

    def answers(self, state, *model, kernels=None):
        """Return the first candidates for the inbox, on which `identify` and `watch` must agree."""
        answers = []
        for command in (["identify"], ["watch", "--once", "--state", state]):
            lines = self.run("edgeid", *command, "inbox", "--json", *model, kernels=kernels)
            records = sorted(map(json.loads, lines.splitlines()), key=lambda record: record["path"])
            answers.append([record["candidates"][0]["species"] for record in records])
        assert answers[0] == answers[1]
        return answers[0]


@pytest.fixture(scope="module", params=PYTHONS)
def installation(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installation")
    yield Installation(folder, request.param)
    shutil.rmtree(folder / "venv")  # it is large


def test_from_a_wheel_read_only_and_then_from_a_git_url(installation, wheel, repository):
    """One test, since the second install takes over the first one's libraries and kernels."""
    installation.install(wheel)
    run("chmod", "-R", "a-w", installation.venv)
    try:
        with pytest.raises(AssertionError, match="PermissionError"):
            installation.run("python", "-c", "open('venv/trial', 'w')")
        bundled = installation.answers("first")
        (kernels,) = installation.folder.glob("tmp/edgeid-kernels-*")
        assert list(kernels.rglob("*.nbc"))
        assert len(bundled) == len(SPECIES)
        installation.run("edgeid", "train", "photos", "--recipe", "leaf", "-o", "a.edgeid")
        assert installation.answers("second", "--model", "a.edgeid") == SPECIES
    finally:
        run("chmod", "-R", "u+w", installation.venv)
    from_wheel = installation.files()
    tracked = run("git", "ls-files", "edgeid", "models", cwd=repository).splitlines()
    assert from_wheel == {path.removeprefix("edgeid/") for path in tracked}

    run(installation.venv / "bin/pip", "uninstall", "--yes", "edgeid")
    installation.install(f"git+{repository.as_uri()}")
    assert installation.files() == from_wheel
    assert installation.answers("third", kernels=kernels) == bundled


@pytest.mark.parametrize("version", PYTHONS)
def test_the_pinned_libraries_have_wheels_for_a_raspberry_pi(version, wheel, tmp_path):
    names = ["manylinux2014", *(f"manylinux_2_{glibc}" for glibc in range(17, 37))]
    pi = [f"--python-version={version}", *(f"--platform={name}_aarch64" for name in names)]
    trial = ["--dry-run", "--only-binary=:all:", "--target", tmp_path]
    plan = run(sys.executable, "-m", "pip", "install", *trial, *pi, *PINNED, wheel)
    assert "onnxruntime-" in plan.partition("Would install")[2]
