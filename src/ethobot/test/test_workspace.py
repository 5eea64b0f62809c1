"""pip and colcon must install the same packages, entry points and data."""

import ast
import os
import runpy
import sys
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import pytest
import setuptools
from PIL import Image

from ethobot.share_files import write_share_files
from ethobot_core import __version__

ROSDEP_KEYS = {"PIL": "python3-pil"}


@pytest.fixture
def setup_args(checkout, monkeypatch):
    args_by_package = {}
    monkeypatch.setattr(
        setuptools, "setup", lambda **args: args_by_package.update({args["name"]: args})
    )
    for script in checkout.glob("src/*/setup.py"):
        monkeypatch.chdir(script.parent)
        runpy.run_path(str(script))
    return args_by_package


@pytest.fixture
def pyproject(checkout):
    return tomllib.loads((checkout / "pyproject.toml").read_text(encoding="utf-8"))


def test_pip_and_colcon_install_same_packages_and_entry_points(setup_args, pyproject):
    wheel = pyproject["tool"]["hatch"]["build"]["targets"]["wheel"]
    assert sorted(wheel["packages"]) == sorted(f"src/{name}/{name}" for name in setup_args)
    groups = pyproject["project"]["entry-points"] | {
        "console_scripts": pyproject["project"]["scripts"]
    }
    pip_entries = {
        (group, f"{name} = {target}")
        for group, entries in groups.items()
        for name, target in entries.items()
    }
    assert pip_entries == {
        (group, entry)
        for args in setup_args.values()
        for group, entries in args.get("entry_points", {}).items()
        for entry in entries
    }


def test_each_package_has_workspace_version_and_ships_its_data(setup_args, checkout):
    for name, args in setup_args.items():
        manifest = ElementTree.parse(checkout / "src" / name / "package.xml")
        assert manifest.findtext("name") == name
        assert manifest.findtext("version") == args["version"] == __version__
        package = checkout / "src" / name / name
        shipped = {path for pattern in args["package_data"][name] for path in package.glob(pattern)}
        files = {path for path in package.rglob("*.*") if path.suffix not in (".py", ".pyc")}
        assert files <= shipped


def test_pip_and_colcon_install_same_files_for_ros_tools(setup_args, pyproject, checkout):
    pip_files = set()
    shared_data = pyproject["tool"]["hatch"]["build"]["targets"]["wheel"]["shared-data"]
    for source, destination in shared_data.items():
        if (checkout / source).is_dir():
            paths = filter(Path.is_file, (checkout / source).iterdir())
            pip_files |= {f"{destination}/{path.name}" for path in paths}
        else:
            pip_files.add(destination)
    assert pip_files == {
        f"{directory}/{Path(file).name}"
        for args in setup_args.values()
        for directory, files in args["data_files"]
        for file in files
    }
    assert {f"share/ament_index/resource_index/packages/{name}" for name in setup_args} <= pip_files
    assert all(os.access(script, os.X_OK) for script in checkout.glob("src/*/libexec/*"))


def find_imported_modules(package_directory):
    modules = set()
    for path in package_directory.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                modules.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                modules.add(node.module)
    top_level = {module.partition(".")[0] for module in modules}
    return top_level - sys.stdlib_module_names - {package_directory.name}


def test_each_manifest_lists_what_its_package_imports(checkout):
    for path in checkout.glob("src/*/package.xml"):
        manifest = ElementTree.parse(path)
        listed = {
            entry.text for tag in ("exec_depend", "pip_module") for entry in manifest.iter(tag)
        }
        missing = {
            module
            for module in find_imported_modules(path.parent / path.parent.name)
            if not listed & {module, ROSDEP_KEYS.get(module, f"python3-{module}")}
        }
        assert not missing, path


def read_share_files(directory):
    def read_content(path):
        # The bytes of a PNG file depend on the version of zlib.
        return Image.open(path).tobytes() if path.suffix == ".png" else path.read_text("utf-8")

    paths = (*directory.glob("*/config/*"), *directory.glob("*/worlds/*"))
    return {str(path.relative_to(directory)): read_content(path) for path in paths}


def test_parameter_files_and_worlds_are_current(checkout, tmp_path):
    write_share_files(checkout / "src", tmp_path)
    expected, committed = read_share_files(tmp_path), read_share_files(checkout / "src")
    outdated = {name for name in expected | committed if expected.get(name) != committed.get(name)}
    assert not outdated, "run `python -m ethobot.share_files src`"
