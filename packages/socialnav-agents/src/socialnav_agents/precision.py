"""Where bfloat16 is faster than float32."""

import functools

import torch


@functools.cache
def has_fast_bfloat16(device_type: str) -> bool:
    """On a GPU, or on a CPU with instructions for it. Other CPUs emulate it, slowly."""
    return device_type == "cuda" or bool(torch.cpu.get_capabilities().get("avx512_bf16"))
