import graphlib
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import grimp

ROOT = Path(__file__).parents[1]
FOLDERS = {
    "workflows": "franchise",
    "models": "franchise/models",
    "pipeline": "franchise/pipeline",
    "cluster-config": "franchise/_profiles",
}


def test_no_module_imports_itself_through_others():
    """import-linter holds the floors, but overlooks a circle through a folder's `__init__`."""
    graph = grimp.build_graph("franchise", cache_dir=None)
    imported = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imported).static_order())) > 200


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "franchise", "--help"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "numba", "dask", "xarray", "pandas", "matplotlib"}


def test_the_wheel_holds_every_source_and_data_file(tmp_path):
    for folder in FOLDERS:
        shutil.copytree(
            ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    expected = {
        f"{package}/{file.relative_to(tmp_path / folder).as_posix()}"
        for folder, package in FOLDERS.items()
        for file in (tmp_path / folder).rglob("*")
        if file.is_file()
    }
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, capture_output=True, check=True)
    with zipfile.ZipFile(next((tmp_path / "dist").glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info" not in name} == expected
