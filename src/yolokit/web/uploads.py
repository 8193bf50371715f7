"""An image out of a request, within the limits. A client's names are only ever text."""

import asyncio
from collections.abc import AsyncGenerator
from typing import Any, NamedTuple

from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect, Request

from yolokit.core.errors import YolokitError
from yolokit.media.images import EncodedImage, TooManyPixelsError
from yolokit.web.schemas import Question

UPLOAD_SECONDS = 120  # a client that stalls must give up its place in the queue
_MAX_FIELDS = 100
_HOW_TO_SEND = "Send the image's bytes as the body, or as the one file of a form."


class Upload(NamedTuple):
    image: bytes
    question: Question


async def read_upload(request: Request, question: Question, max_bytes: int) -> Upload:
    """The body itself, or a form's file. A form's other fields count as the query's do."""
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise _too_many_bytes(max_bytes)
    chunks = _limited_chunks(request, max_bytes)
    try:
        async with asyncio.timeout(UPLOAD_SECONDS):
            if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
                return await _read_form(request, chunks, question, max_bytes)
            return Upload(b"".join([chunk async for chunk in chunks]), question)
    except (TimeoutError, ClientDisconnect) as error:
        raise HTTPException(408, f"the upload did not end within {UPLOAD_SECONDS} s.") from error


def check_image(image: bytes, max_pixels: int) -> None:
    """Refuse an image by its header, before it takes any memory."""
    if not image:
        raise HTTPException(400, f"the image is empty. {_HOW_TO_SEND}")
    try:
        size = EncodedImage(image).size
    except YolokitError as error:
        status = 413 if isinstance(error, TooManyPixelsError) else 400
        raise HTTPException(status, str(error)) from error
    if size.width * size.height > max_pixels:
        cause = f"the image is {size}, over the limit of {max_pixels:,} pixels"
        raise HTTPException(413, f"{cause}. Scale it down, or serve with a higher --max-pixels.")


async def _limited_chunks(request: Request, max_bytes: int) -> AsyncGenerator[bytes, None]:
    received = 0
    async for chunk in request.stream():
        received += len(chunk)
        if received > max_bytes:
            raise _too_many_bytes(max_bytes)
        yield chunk


def _too_many_bytes(max_bytes: int) -> HTTPException:
    cause = f"the request is over the limit of {max_bytes:,} bytes"
    return HTTPException(413, f"{cause}. Send a smaller file, or serve with a higher --max-bytes.")


async def _read_form(
    request: Request, chunks: AsyncGenerator[bytes, None], question: Question, max_bytes: int
) -> Upload:
    parser = MultiPartParser(request.headers, chunks, max_files=1, max_fields=_MAX_FIELDS)
    parser.spool_max_size = max_bytes  # an upload never touches the disk
    try:
        form = await parser.parse()
    except (MultiPartException, ValueError) as error:  # older Starlettes let the parser's through
        cause = f"the form cannot be read: {error}"
        raise HTTPException(400, f"{cause} {_HOW_TO_SEND}") from error
    file = next((part for _, part in form.multi_items() if isinstance(part, UploadFile)), None)
    if file is None:
        raise HTTPException(400, f"the form holds no file. {_HOW_TO_SEND}")
    image = await file.read()
    await file.close()
    fields: dict[str, Any] = {key: part for key, part in form.items() if isinstance(part, str)}
    if "classes" in fields:
        fields["classes"] = form.getlist("classes")
    given = {"name": file.filename or None, **question.model_dump(exclude_none=True), **fields}
    return Upload(image, Question.model_validate(given))
