"""`yolokit.serve`: the application on a socket."""

import contextlib
import logging
import os
import socket
from dataclasses import replace
from pathlib import Path
from typing import Any

from yolokit.api.loading import as_detector
from yolokit.api.options import take_fields
from yolokit.core.errors import YolokitError, require_installed
from yolokit.core.files import Place
from yolokit.infer.detector import Detector
from yolokit.web.settings import TOKEN_VARIABLE, ServeOptions, is_loopback

log = logging.getLogger(__name__)

_EXTRA = ("fastapi", "fastapi_offline", "python_multipart", "uvicorn")
_SHUTDOWN_SECONDS = 10


def serve(model: Place | Detector, **options: Any) -> None:
    """Do what `yolokit serve` does, until Ctrl-C.

    Args:
        model: as for `load`, or a loaded detector.
        options: `host`, `port`, `token`, `max_bytes`, `max_pixels` and `max_queue`
            (see `ServeOptions`), and those of `load`.
    """
    for module in _EXTRA:
        require_installed(module, "serving", "yolokit[serve]")
    import uvicorn

    from yolokit.web.app import create_app
    from yolokit.web.guard import require_token_off_loopback

    serving = take_fields(ServeOptions, options)
    serving = replace(serving, token=serving.token or os.environ.get(TOKEN_VARIABLE) or None)
    require_token_off_loopback(serving)
    with _listen(serving) as listener:
        title = "model" if isinstance(model, Detector) else Path(model).name
        config = uvicorn.Config(
            create_app(as_detector(model, options), serving, title),
            log_config=None,
            access_log=False,
            ws="none",
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        )
        log.info("Serving %s at %s (Ctrl-C stops it)", title, _address(listener))
        if not is_loopback(serving.host):
            log.info("The token and the images cross the network unencrypted: add a TLS proxy.")
        with contextlib.suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _listen(options: ServeOptions) -> socket.socket:
    """Opened here, so that a port in use is an ordinary error, and known before the model loads."""
    family = socket.AF_INET6 if ":" in options.host else socket.AF_INET
    try:
        listener = socket.create_server((options.host, options.port), family=family)
    except OSError as error:
        cause = f"cannot listen on {options.host}, port {options.port} ({error.strerror})"
        raise YolokitError(cause, "Choose another --port or --host") from error
    # Connections inherit this. Without it, an answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
