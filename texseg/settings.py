"""The typed settings that feed the CLI, the API and the flow parameters."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from texseg.limits import MAX_CLASSES

Method = Literal["auto", "hmt", "ns-nsct"]
Preset = Literal["texture", "scene", "photo"]
ClassCount = Annotated[int, Field(ge=1, le=MAX_CLASSES)]


class MethodSettings(BaseModel):
    """Everything that decides what a fit learns."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    method: Method = Field("auto", description="The segmentation method.")
    classes: ClassCount | tuple[ClassCount, ClassCount] | None = Field(
        None, description="The number of classes, or the range to search. Found if left out."
    )
    preset: Preset = Field("texture", description="Named settings of the auto method's controls.")
    scale: int | None = Field(
        None, ge=8, le=512, description="The width of the smallest patch that matters, in pixels."
    )
    detail: float | None = Field(
        None, ge=-1, le=1, description="From -1 for fewer classes to 1 for more."
    )
    rotation_invariant: bool | None = Field(
        None, description="Whether rotated copies of a texture are one class."
    )
    as_published: bool = Field(False, description="Follow the paper's printed steps.")
    seed: int = Field(0, ge=0, description="Seeds every random choice.")

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if isinstance(self.classes, tuple) and self.classes[0] > self.classes[1]:
            raise ValueError(f"the class range {self.classes} must run from low to high")
        if self.method == "auto" and self.as_published:
            raise ValueError("as_published needs a paper's method: choose hmt or ns-nsct")
        controls = (self.scale, self.detail, self.rotation_invariant)
        if self.method != "auto" and (self.preset != "texture" or controls != (None,) * 3):
            raise ValueError(
                "preset, scale, detail and rotation_invariant control the auto method, "
                f"not {self.method}"
            )
        return self

    def class_range(self, default: tuple[int, int]) -> tuple[int, int]:
        """The fewest and the most classes to consider; `default` where none were asked for."""
        if isinstance(self.classes, int):
            return self.classes, self.classes
        return self.classes or default
