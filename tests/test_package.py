import ast
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FOLDERS = {
    "workflows": "franchise",
    "models": "franchise/models",
    "pipeline": "franchise/pipeline",
    "cluster-config": "franchise/_profiles",
}


def imports(folder):
    for file in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                base = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from (base + alias.name for alias in node.names)


@pytest.mark.parametrize("folder", ["models", "pipeline"])
def test_models_and_pipeline_import_nothing_else_of_ours(folder):
    ours = [name for name in imports(folder) if name.startswith("franchise")]
    assert ours
    assert all(name.startswith(f"franchise.{folder}.") for name in ours)


def test_models_know_nothing_of_dask_or_tables():
    libraries = {name.split(".")[0] for name in imports("models")}
    assert not libraries & {"dask", "distributed", "xarray", "pandas"}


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
