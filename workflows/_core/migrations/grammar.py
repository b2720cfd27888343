"""The earlier settings of `grammar`."""

import json

from franchise._core.provenance import Attributes


def without_word_context(old: Attributes) -> Attributes:
    """A fit from before that setting had none, by default, and goes on with none."""
    settings = json.loads(old["settings"])
    if old["job"] != "grammar" or "word_context" in settings:
        return old
    old = {**old, "settings": json.dumps(settings | {"word_context": False})}
    if old["format_version"] == 1:  # where any setting may have been a default
        return old
    return {**old, "defaults": [*old.get("defaults", []), "word_context"]}
