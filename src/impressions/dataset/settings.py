"""The settings that say which clips a run has."""

from typing import Annotated, Literal

from pydantic import Field

from impressions.runtime.sections import Names, Range, Section

DEMO = "demo"


class DemoSettings(Section):
    clips: Annotated[int, Field(ge=6)]
    seed: int


class DataSettings(Section):
    data: str
    targets: Names | None
    label_range: Range | dict[str, Range]
    split: Literal["official", "by_source"]
    split_seed: int
    missing: Literal["stop", "skip"]
    demo: DemoSettings
