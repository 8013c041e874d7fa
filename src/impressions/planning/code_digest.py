"""A digest of a module and all of ours that it imports, blind to comments, docstrings and layout."""

import ast
from functools import cache
from pathlib import Path

from impressions.files import digest, file_digest

PACKAGE = Path(__file__).parents[1]
# These cannot change a result. Settings count by their values.
IGNORED = {"config", "errors", "files", "progress"}


def code_digest(*modules: str) -> str:
    """Modules are named from the package down, as in `features.face`."""
    seen: dict[str, str] = {}
    waiting = list(modules)
    while waiting:
        if (module := waiting.pop()) not in seen and module not in IGNORED:
            seen[module], imports = _read(module)
            waiting += imports
    return digest(seen)


def _path(module: str) -> Path:
    return PACKAGE / f"{module.replace('.', '/')}.py"


@cache
def _read(module: str) -> tuple[str, list[str]]:
    tree = ast.parse(_path(module).read_bytes(), _path(module))
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parent = ["impressions", *module.split(".")][: -node.level] if node.level else []
            origin = ".".join(filter(None, [*parent, node.module]))
            names += [origin, *(f"{origin}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]
    ours = [name.removeprefix("impressions.") for name in names if name.startswith("impressions.")]
    beside = [_path(module).with_suffix(kind) for kind in (".json", ".safetensors", ".html")]  # its data
    return digest(_shape(tree), [file_digest(data) for data in beside if data.exists()]), [
        name for name in ours if _path(name).is_file()
    ]


def _shape(node: object) -> object:
    """Like `ast.dump`, but without the empty fields that each Python version adds."""
    if isinstance(node, ast.AST):
        fields = {name: _shape(value) for name, value in ast.iter_fields(node) if value is not None and value != []}
        return [type(node).__name__, fields]
    return [_shape(item) for item in node] if isinstance(node, list) else repr(node)
