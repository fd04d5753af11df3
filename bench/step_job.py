"""One rank of a small CPU training job on gloo, under the profiler. step-pairs.py starts it."""

import argparse
import time
from collections.abc import Callable, Iterator

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import fp16_compress_hook
from torch.profiler import profile, record_function, schedule
from torch.utils.data import DataLoader, IterableDataset

WIDTH = 512
LAYERS = 8
ROWS = 768
MICROBATCHES = 4
WARMUP_STEPS = 2

Step = Callable[[torch.Tensor], None]


class Batches(IterableDataset):
    def __init__(self, delay_s: float) -> None:
        self.delay_s = delay_s
        self.batch = torch.randn(ROWS, WIDTH)

    def __iter__(self) -> Iterator[torch.Tensor]:
        while True:
            time.sleep(self.delay_s)
            yield self.batch


def layers(count: int) -> nn.Sequential:
    return nn.Sequential(*(nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU()) for _ in range(count)))


def data_parallel(options: argparse.Namespace) -> tuple[nn.Module, Step]:
    model = nn.parallel.DistributedDataParallel(layers(LAYERS), bucket_cap_mb=options.bucket_mb)
    if options.float16_gradients:
        model.register_comm_hook(None, fp16_compress_hook)

    def step(batch: torch.Tensor) -> None:
        with record_function("forward"):
            loss = model(batch).square().mean()
        with record_function("backward"):
            loss.backward()

    return model, step


def pipeline(_: argparse.Namespace) -> tuple[nn.Module, Step]:
    """Two stages, which run all microbatches forward and then all backward."""
    model = layers(LAYERS)

    def first_stage(batch: torch.Tensor) -> None:
        outputs = []
        for microbatch in batch.chunk(MICROBATCHES):
            outputs.append(model(microbatch))
            dist.send(outputs[-1].detach(), 1)
        for output in outputs:
            gradient = torch.empty_like(output)
            dist.recv(gradient, 1)
            output.backward(gradient)

    def last_stage(batch: torch.Tensor) -> None:
        passes = []
        for microbatch in batch.chunk(MICROBATCHES):
            activation = torch.empty_like(microbatch)
            dist.recv(activation, 0)
            passes.append((activation, model(activation.requires_grad_()).square().mean()))
        for activation, loss in passes:
            loss.backward()
            dist.send(activation.grad, 0)

    return model, first_stage if dist.get_rank() == 0 else last_stage


def tensor_parallel(_: argparse.Namespace) -> tuple[nn.Module, Step]:
    """Inference, with a blocking all_reduce after every second layer."""
    model = nn.Sequential(*(layers(2) for _ in range(LAYERS // 2)))

    def step(batch: torch.Tensor) -> None:
        with torch.no_grad():
            for block in model:
                batch = block(batch)
                dist.all_reduce(batch)

    return model, step


def main() -> None:
    jobs = {"ddp": data_parallel, "pipeline": pipeline, "tensor-parallel": tensor_parallel}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--steps", type=int, default=5)
    parser.add_argument("--bucket-mb", type=int, default=1)
    parser.add_argument("--float16-gradients", action="store_true")
    parser.add_argument("--slow-loader-ms", type=float, default=0, help="on rank 1")
    options = parser.parse_args()

    dist.init_process_group("gloo")
    model, step = jobs[options.job](options)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    delay_s = options.slow_loader_ms / 1e3 if dist.get_rank() == 1 else 0
    batches = iter(DataLoader(Batches(delay_s), batch_size=None))
    window = schedule(wait=1, warmup=WARMUP_STEPS, active=options.steps, repeat=1)
    with profile(schedule=window, record_shapes=True) as profiler:
        for _ in range(1 + WARMUP_STEPS + options.steps):
            step(next(batches))
            optimizer.step()
            optimizer.zero_grad()
            profiler.step()
    profiler.export_chrome_trace(f"rank{dist.get_rank()}.json")
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
