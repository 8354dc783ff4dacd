"""Select the device and dtype, and communicate with the other processes of a distributed launch."""

import ctypes
import os
import platform
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
lazy from accelerate import Accelerator
lazy from accelerate.utils import broadcast_object_list

from scorer.errors import InputError

type OptionalAccelerator = Accelerator | None  # an alias, because @dataclass would resolve the lazy import

MIN_BATCHES_PER_THREAD = 4  # with fewer, cores stand idle while the last ones finish


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype
    accelerator: OptionalAccelerator = None  # set if Accelerate or torchrun started several processes

    @property
    def rank(self) -> int:
        return self.accelerator.process_index if self.accelerator else 0

    @property
    def process_count(self) -> int:
        return self.accelerator.num_processes if self.accelerator else 1

    @property
    def prediction_batch_tokens(self) -> int:
        """A CPU is fastest on a batch that fits its cache, and a GPU on one that saturates it."""
        return 1024 if self.device.type == "cpu" else 16384

    @contextmanager
    def open_batch_mapper(self, batch_count: int) -> Iterator[Callable[..., Iterator[Any]]]:
        """Yield a `map` function. With enough batches, one thread per batch beats intra-op parallelism."""
        thread_count = torch.get_num_threads()
        is_parallel = self.device.type == "cpu" and 1 < thread_count <= batch_count / MIN_BATCHES_PER_THREAD
        if not is_parallel:
            yield map
            return
        pool = ThreadPoolExecutor(thread_count, initializer=torch.set_num_threads, initargs=(1,))
        try:
            yield pool.map
        finally:
            pool.shutdown(cancel_futures=True)
            torch.set_num_threads(thread_count)

    def seed(self, seed: int) -> None:
        # On a machine without a GPU, torch.manual_seed queues a call for one each time, with a traceback.
        (torch.default_generator if self.device.type == "cpu" else torch).manual_seed(seed)

    def sum_over_processes(self, tensor: Tensor) -> Tensor:
        return self.accelerator.reduce(tensor, "sum") if self.accelerator else tensor

    def broadcast(self, value: Any) -> Any:
        """Return the `value` of rank 0."""
        return broadcast_object_list([value])[0] if self.accelerator else value

    def __str__(self) -> str:
        name = self.device.type
        if name == "cuda":
            name = torch.cuda.get_device_name(self.device)
        elif name == "cpu":
            name = f"cpu ({torch.get_num_threads()} threads)"
        count = f"{self.process_count} x " if self.accelerator else ""
        return f"{count}{name}, {str(self.dtype).removeprefix('torch.')}"


def detect_hardware(device: str = "auto", precision: str = "auto") -> Hardware:
    selected, accelerator = select_device(device), None
    if int(os.environ.get("WORLD_SIZE", "1")) > 1:
        accelerator = Accelerator(cpu=selected.type != "cuda", mixed_precision="no")
        selected = accelerator.device
    if selected.type == "cpu":
        _configure_allocator()
    elif selected.type == "cuda":
        torch.backends.cuda.enable_cudnn_sdp(False)  # cuDNN builds a plan for each batch shape
    dtype = select_dtype(selected) if precision == "auto" else getattr(torch, precision)
    return Hardware(selected, dtype, accelerator)


def select_device(requested: str) -> torch.device:
    availability = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if requested == "auto":
        requested = next(kind for kind, is_available in availability.items() if is_available)
    elif not availability[requested]:
        raise InputError(f"torch {torch.__version__} finds no {requested} device here. Omit --device.")
    return torch.device(requested)


def select_dtype(device: torch.device) -> torch.dtype:
    """Use half precision only with native support: emulated, it is slower than float32."""
    if device.type == "cuda":
        major, _ = torch.cuda.get_device_capability(device)
        return torch.bfloat16 if major >= 8 else torch.float16 if major == 7 else torch.float32
    if device.type == "cpu":
        capabilities = torch.cpu.get_capabilities()
        if capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"):
            return torch.bfloat16
    return torch.float32


def _configure_allocator() -> None:
    """Stop glibc from returning freed tensors to the kernel, which costs page faults on every step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # from malloc.h
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 1 << 30)
        libc.mallopt(mmap_threshold, 32 << 20)


@contextmanager
def translate_memory_errors() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        # Only CUDA has an exception class for this; the CPU and MPS allocators raise RuntimeError.
        patterns = ("out of memory", "can't allocate memory", "not enough memory", "invalid buffer size")
        has_pattern = any(pattern in str(error).lower() for pattern in patterns)
        if has_pattern or isinstance(error, MemoryError | torch.OutOfMemoryError):
            raise InputError(
                "Ran out of memory. Try a smaller --batch-size or --max-length, more --frozen-layers, "
                "or a smaller --model."
            ) from error
        raise
