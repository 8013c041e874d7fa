"""What settings are declared with."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from impressions.runtime.errors import unknown


def user_path(text: str) -> Path:
    """Relative to the working directory, as ever in Snakemake. If it is not there, to the shell's, which `-d` left."""
    path = Path(text).expanduser()
    # In the environment, so that cluster jobs, which start elsewhere, inherit it.
    typed = Path(os.environ.setdefault("IMPRESSIONS_STARTED_IN", os.environ.get("PWD", ".")), path)
    return (typed if typed.exists() and not path.exists() else path).resolve()


def _as_list(value: object) -> object:
    return [name.strip() for name in value.split(",")] if isinstance(value, str) else value


Count = Annotated[int, Field(gt=0)]
Index = Annotated[int, Field(ge=0)]
Layers = Annotated[list[Index], Field(min_length=1)]
Positive = Annotated[float, Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Names = Annotated[list[str], BeforeValidator(_as_list)]
Range = tuple[float, float]
UserPath = Annotated[str, AfterValidator(lambda text: text and str(user_path(text)))]


class Section(BaseModel):
    """The settings of one stage or model. The defaults of ours are in config.yaml; an extension gives its own."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_misspelt(cls, values: Any) -> Any:
        for name in values if isinstance(values, Mapping) else ():
            if name not in cls.model_fields:
                raise ValueError(unknown("setting", str(name), cls.model_fields))
        return values


class NoSettings(Section):
    pass


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
        result[key] = merged(result[key], value) if nested else value
    return result


def flattened(values: Any, prefix: str = "") -> dict[str, Any]:
    """Nested settings under dotted names."""
    if not isinstance(values, Mapping):
        return {prefix.removesuffix("."): values}
    return {name: leaf for key, part in values.items() for name, leaf in flattened(part, f"{prefix}{key}.").items()}
