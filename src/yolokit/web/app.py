"""The routes."""

import json
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse, Response
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from pydantic import ValidationError

from yolokit.core.errors import UsageError, YolokitError
from yolokit.explanation.page import explanation_page, inline_sources
from yolokit.infer.detector import Detector
from yolokit.media.drawing import color_of
from yolokit.media.frames import Frame
from yolokit.web.guard import Guard, require_token_off_loopback
from yolokit.web.schemas import TAKES_AN_IMAGE, ModelFacts, Question, Record
from yolokit.web.settings import ServeOptions
from yolokit.web.workers import Workers

_STATIC = Path(__file__).parent / "static"

routes = APIRouter()


def create_app(detector: Detector, options: ServeOptions, title: str = "model") -> FastAPI:
    """The ASGI application that serves a detector at `options.host`."""
    require_token_off_loopback(options)
    app = FastAPIOffline(
        title="yolokit",
        version=version("yolokit"),
        summary="Find objects in an image.",
        redoc_url=None,
        static_url="/static-docs",
        swagger_ui_parameters={"validatorUrl": None},  # or it reports to swagger.io
    )
    app.state.workers = Workers(detector, options)
    app.state.facts = _facts(detector, options, title)
    app.include_router(routes)
    app.mount(
        "/static", StaticFiles(packages=[("yolokit.web", "static"), ("yolokit.reports", "static")])
    )
    app.add_middleware(Guard, options=options)
    for kind in (YolokitError, RequestValidationError, ValidationError):
        app.add_exception_handler(kind, _refuse)
    if options.token:
        document = app.openapi()  # FastAPI keeps it, so the docs page gains a field for the token
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"token": []}]
    return app


@routes.post("/detect", response_model=Record, **TAKES_AN_IMAGE)
async def detect(request: Request, question: Annotated[Question, Query()]) -> Response:
    """Find the objects in one image."""
    record = await request.app.state.workers.answer(request, question, _record)
    return Response(record, media_type="application/json")


@routes.post("/explain", response_class=HTMLResponse, **TAKES_AN_IMAGE)
async def explain(request: Request, question: Annotated[Question, Query()]) -> Response:
    """The page that `yolokit explain` writes for one image."""
    page = await request.app.state.workers.answer(request, question, explanation_page)
    return HTMLResponse(page)


@routes.get("/model")
async def model(request: Request) -> ModelFacts:
    """The model's classes, and the server's defaults and limits."""
    return request.app.state.facts


@routes.get("/health")
async def health() -> dict[str, str]:
    """Answers once the model is ready, however long the queue is."""
    return {"status": "ok"}


@routes.get("/", include_in_schema=False)
async def page() -> Response:
    # An explanation opens as a blob, which inherits this policy: hence its script and style.
    script, style = inline_sources()
    policy = (
        f"default-src 'self'; img-src 'self' data:; script-src 'self' {script}; "
        f"style-src 'self' {style}; frame-ancestors 'none'; base-uri 'none'"
    )
    return FileResponse(_STATIC / "index.html", headers={"Content-Security-Policy": policy})


def _record(detector: Detector, frame: Frame) -> str:
    return json.dumps(detector.detect(frame).to_dict())


def _facts(detector: Detector, options: ServeOptions, title: str) -> ModelFacts:
    return ModelFacts(
        title=title,
        engine=detector.engine.description,
        input_size=str(detector.model.size),
        names=list(detector.names),
        colors=[color_of(class_id) for class_id in range(len(detector.names))],
        conf=detector.settings.conf,
        iou=detector.settings.iou,
        max_bytes=options.max_bytes,
        max_pixels=options.max_pixels,
    )


async def _refuse(request: Request, error: Exception) -> Response:
    """Every refusal has the same form: one sentence that names the cause."""
    if isinstance(error, RequestValidationError | ValidationError):
        causes = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}." for e in error.errors())
        return JSONResponse({"detail": " ".join(causes)}, 422)
    return JSONResponse({"detail": str(error)}, 422 if isinstance(error, UsageError) else 400)
