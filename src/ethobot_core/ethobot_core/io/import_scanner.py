"""Static discovery of the local modules that a Python file imports."""

import re
from pathlib import Path

_IMPORT = re.compile(r"^[ \t]*(?:from +(\.*)([\w.]*) +)?import +(\([^)]*\)|.*)", re.MULTILINE)
_DOTTED_NAME = re.compile(r"\w[\w.]*")


def read_imported_sources(script: Path) -> dict[Path, bytes]:
    """Return the source of `script` and of its transitive imports from its own directory."""
    root = script.parent
    sources: dict[Path, bytes] = {}
    pending = [script]
    while pending:
        path = pending.pop()
        if path in sources or not path.is_relative_to(root) or not path.is_file():
            continue
        sources[path] = path.read_bytes()
        pending += [package / "__init__.py" for package in path.parents if root in package.parents]
        for dots, module, names in _IMPORT.findall(sources[path].decode("utf-8-sig", "replace")):
            base = path.parents[min(len(dots), len(path.parents)) - 1] if dots else root
            for name in ("", *_DOTTED_NAME.findall(names)):
                if (stem := base.joinpath(*module.split("."), *name.split("."))) != root:
                    pending += [stem / "__init__.py", Path(f"{stem}.py")]
    return dict(sorted(sources.items()))
