"""The switches that keep the engines from reporting to their makers."""

import os

_OPT_OUTS = {
    "OPENVINO_TELEMETRY_OPTOUT": "1",  # OpenVINO and NNCF
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}


def turn_off_telemetry() -> None:
    """The libraries read these when they are imported, so this must run before that."""
    os.environ.update(_OPT_OUTS)
