"""Starting ONNX Runtime sessions."""

from pathlib import Path
from typing import Any

import onnxruntime

from ulimi.errors import UsageError

_PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}


def check_device(device: str) -> None:
    if device not in _PROVIDERS:
        raise UsageError(f"unknown device {device!r}: choose {' or '.join(_PROVIDERS)}")
    if _PROVIDERS[device] not in onnxruntime.get_available_providers():
        raise UsageError(f"device {device!r} needs onnxruntime-gpu in place of onnxruntime")


def start_session(model: Path | bytes, threads: int = 1, device: str = "cpu") -> Any:
    """A session that several threads may run at once."""
    check_device(device)
    onnxruntime.disable_telemetry_events()  # in case the caller imported it before Ulimi
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # Lengths vary from call to call, so a memory plan would never be used twice.
    options.enable_mem_pattern = False
    # Helpers that spun between calls would take the cores from decoding.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(model, options, providers=[_PROVIDERS[device]])
