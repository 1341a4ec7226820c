"""A set of events with one role and one normalisation."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from rgsdist.model.settings import Expression, Names, Settings


def _lowercase(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


class Sample(Settings):
    """A `[samples.NAME]` table."""

    role: Annotated[Literal["signal", "background", "data"], BeforeValidator(_lowercase)]
    files: Names = Field(min_length=1)
    tree: str | None = None
    weight: Expression | None = None
    selection: Expression | None = None
    scale: float = 1.0
    uncertainty: float = Field(default=0.0, ge=0)
    process: str | None = None
