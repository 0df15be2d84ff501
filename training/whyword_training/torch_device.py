"""Which device torch runs on."""

import torch

from whyword.errors import DeviceUnavailable


def choose_device(device: str) -> str:
    """torch's name for the device `auto`, `cpu` or `cuda`."""
    if device == "cuda" and not torch.cuda.is_available():
        raise DeviceUnavailable(f"torch {torch.__version__} finds no CUDA device; install a CUDA build, or use the cpu")
    if device == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    return device
