"""Sphinx's settings for `make docs`. The source is the whole repository, so links work in both."""

import re
import sys
from pathlib import Path

import franchise

sys.path.insert(0, str(Path(__file__).parent))

project, release, root_doc = "franchise", franchise.__version__, "README"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "reference"]
include_patterns = ["README.md", "docs/**", "examples/README.md", "workflows/**/README.md"]
myst_heading_anchors = 3
default_role = "code"
highlight_language = "none"
smartquotes = False
autodoc_member_order, autodoc_typehints = "bysource", "none"
toc_object_entries_show_parents = "all"
html_theme, html_title = "furo", "franchise"
html_show_copyright = html_copy_source = False


def add_contents(app, name, source):
    """The sidebar follows the README's list of pages."""
    if name == root_doc:
        listed = re.findall(r"\]\((docs/\S+)\.md\)", source[0].partition("\n## Docs")[2])
        pages = "\n".join(dict.fromkeys([*listed, "docs/reference/*"]))
        source[0] += f"\n```{{toctree}}\n:hidden:\n:glob:\n\n{pages}\n```\n"
    elif not name.startswith("docs/"):
        source[0] = f"---\norphan: true\n---\n{source[0]}"


def add_index(app, error):
    if not error:
        (app.outdir / "index.html").write_bytes((app.outdir / f"{root_doc}.html").read_bytes())


def setup(app):
    app.connect("source-read", add_contents)
    app.connect("build-finished", add_index)
