"""The speaker's face: crops, head pose, geometry and action units."""

from typing import Annotated

from pydantic import Field

from impressions.features.stage import Cost, Stage
from impressions.runtime.sections import Section, UserPath


class FaceSettings(Section):
    jpeg_quality: Annotated[int, Field(ge=1, le=100)]
    action_units: UserPath | None


STAGE = Stage(
    "face", f"{__name__}.extract", FaceSettings, video=True, side_files={"action_units": "{}"}, cost=Cost(3, start_up=2)
)
