"""What clients send and receive, as the OpenAPI document describes it."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

Fraction = Annotated[float, Field(ge=0, le=1)]
ShortText = Annotated[str, Field(max_length=2000)]


class Question(BaseModel):
    """Settings for one request. Those left out are the server's."""

    model_config = ConfigDict(extra="forbid")  # a misspelt setting must not pass for the default

    conf: Fraction | None = Field(None, description="Keep boxes whose score is above this.")
    iou: Fraction | None = Field(None, description="The overlap above which NMS drops a box.")
    multi_label: bool | None = Field(None, description="Report every class of a box that passes.")
    classes: list[ShortText] | None = Field(None, description="Only these, by name or number.")
    max_detections: int | None = Field(None, ge=1, description="Only this many of the best.")
    name: ShortText | None = Field(None, description="Text to return as `source`.")

    def settings(self) -> dict[str, Any]:
        """The keywords for a detector."""
        return self.model_dump(exclude_none=True, exclude={"name"})


class Detection(BaseModel):
    box: list[float] = Field(description="x1 y1 x2 y2, in pixels of the upright image.")
    score: float
    class_id: int
    label: str


class Record(BaseModel):
    """The line that `yolokit detect --json` prints for an image."""

    source: str | None
    frame: None
    width: int
    height: int
    detections: list[Detection] = Field(description="Best score first.")


class ModelFacts(BaseModel):
    """The model, and the server's defaults and limits."""

    title: str
    engine: str
    input_size: str
    names: list[str]
    colors: list[tuple[int, int, int]] = Field(description="Each class's RGB in drawings.")
    conf: float
    iou: float
    max_bytes: int
    max_pixels: int


class Refusal(BaseModel):
    detail: str = Field(description="The cause, and what to do.")


_FILE = {"type": "string", "format": "binary"}
_FORM = {"type": "object", "properties": {"file": _FILE}, "required": ["file"]}
_REFUSALS = {
    400: "There is no image, or it cannot be read.",
    401: "The token is missing or wrong.",
    403: "The Host or Origin header is foreign.",
    408: "The upload took too long.",
    413: "There are too many bytes or pixels.",
    422: "A setting is unknown or out of range.",
    503: "The queue is full.",
}

TAKES_AN_IMAGE: dict[str, Any] = {
    "responses": {
        status: {"description": cause, "content": {"application/json": {"schema": schema}}}
        for schema in [Refusal.model_json_schema()]
        for status, cause in _REFUSALS.items()
    },
    # Declared by hand, since FastAPI would read a declared body before any limit applied.
    "openapi_extra": {
        "requestBody": {
            "required": True,
            "content": {
                "multipart/form-data": {"schema": _FORM},
                "application/octet-stream": {"schema": _FILE},
            },
        }
    },
}
"""Keywords for a route whose body is an image."""
