"""From talking-head videos to apparent Big Five scores. `predict` scores videos; `read` and `on_grid` open features."""

import importlib
from typing import Any

__all__ = ["on_grid", "predict", "read"]


def __getattr__(name: str) -> Any:
    # On first use, so that importing the package stays instant.
    modules = {"predict": "inference", "read": "storage.reading", "on_grid": "storage.grid"}
    if name not in modules:
        raise AttributeError(name)
    return getattr(importlib.import_module(f"impressions.{modules[name]}"), name)
