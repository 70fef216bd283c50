"""Installed, Crossfoot runs its flow outside the checkout."""

import ast
import json
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions

import pytest

from support.operations import environment
from support.shared import ROOT

FOLDERS = {"src/crossfoot": "crossfoot"} | {
    name: f"crossfoot/{name}" for name in ("checks", "deployments", "flows", "schemas")
}


def shipped_files():
    return {
        f"{package}/{path.relative_to(ROOT / folder).as_posix()}"
        for folder, package in FOLDERS.items()
        for path in (ROOT / folder).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }


def uv(*arguments):
    subprocess.run([ROOT / "scripts" / "uv", "--quiet", *arguments], check=True)


def test_every_subpackage_is_listed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    inits = [name for name in shipped_files() if name.endswith("/__init__.py")]
    assert sorted(listed) == sorted(name.rpartition("/")[0].replace("/", ".") for name in inits)


def test_the_dependencies_are_what_the_source_imports():
    imported = set()
    for path in (each for folder in FOLDERS for each in (ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [node.module] if hasattr(node, "module") else [a.name for a in node.names]
                imported |= {name.partition(".")[0] for name in names}
    distributions = packages_distributions()
    outside = imported - {"crossfoot", *sys.stdlib_module_names}
    used = {distributions[name][0].lower().replace("_", "-") for name in outside}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    required = project["dependencies"] + project["optional-dependencies"]["mechdetect"]
    assert used == {re.match(r"[\w-]+", each)[0] for each in required}


@pytest.mark.e2e
def test_an_install_from_git_has_every_file(tmp_path):
    install = "pip", "install", "--no-compile-bytecode", "--no-deps", "--python", sys.executable
    uv(*install, "--target", tmp_path, f"git+{ROOT.as_uri()}")
    assert [name for name in shipped_files() if not (tmp_path / name).exists()] == []


@pytest.mark.e2e
def test_a_wheel_installs_and_runs_the_flow_elsewhere(tmp_path):
    uv("build", ROOT, "--out-dir", tmp_path)  # by way of a source archive
    (wheel,), pins = tmp_path.glob("*.whl"), tmp_path / "pins"
    assert shipped_files() <= set(zipfile.ZipFile(wheel).namelist())
    uv("export", "--project", ROOT, "--frozen", "--no-emit-project", "--no-hashes", "-o", pins)
    uv("venv", tmp_path / "env")
    install = "pip", "install", "--no-compile-bytecode"  # Python compiles the part that it imports
    uv(*install, "--python", tmp_path / "env", "-c", pins, wheel)
    shutil.copytree(ROOT / "examples" / "faulty", tmp_path / "run")
    done = subprocess.run(
        [tmp_path / "env" / "bin" / "crossfoot", "run", "run", "--format", "json"],
        cwd=tmp_path,
        env=environment(tmp_path),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, json.loads(done.stdout)["runs"][0]["verdict"]) == (1, "error")
    assert "Traceback" not in done.stderr
    assert list((tmp_path / ".crossfoot").rglob("*.html"))
