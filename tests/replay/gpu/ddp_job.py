"""A small DistributedDataParallel job for four ranks under torchrun, which profiles its last steps.

Each step reduces the gradients, and makes one call of each other common kind. `calls_of_step`
states them, so that what collsim reads can be held against what the job is known to do.
"""

import argparse
import faulthandler
import os
from pathlib import Path

RANKS = 4
WIDTH = 256
PIECE = 1024  # elements that each rank gives to, or gets from, each other rank
WARMUP_STEPS = 3  # DDP settles on its buckets in the second
RECORDED_STEPS = 2

Call = tuple[str, int, int]  # the collective, nccl-tests' size, and the number of members


def calls_of_step(has_subgroups: bool) -> list[Call]:
    pairs = [("all_reduce", PIECE * 2, 2)] * (RANKS // 2)
    return [
        ("all_reduce", 2 * WIDTH * WIDTH * 4, RANKS),
        ("all_gather", RANKS * PIECE * 4, RANKS),
        ("reduce_scatter", RANKS * PIECE * 8, RANKS),
        ("broadcast", 3 * PIECE * 8, RANKS),
        ("alltoall", RANKS * PIECE * 4, RANKS),
        *(pairs if has_subgroups else []),
    ]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--backend", choices=["nccl", "gloo"], required=True)
    parser.add_argument("--subgroups", action="store_true")
    parser.add_argument("--no-shapes", action="store_true")
    parser.add_argument("--gzip", action="store_true")
    parser.add_argument("--execution-trace", action="store_true")
    parser.add_argument("--seconds", type=int, default=50, help="after which it counts as hung")
    return parser.parse_args()


def dump_flight_recorder(output: Path, rank: int) -> None:
    """NCCL's first backend has a recorder of its own, and the others share one."""
    from torch._C import _distributed_c10d as c10d

    for folder, suffix in (("pickle", ""), ("json", "_json")):
        names = (f"_dump_nccl_trace{suffix}", f"_dump_fr_trace{suffix}")
        dumps = [getattr(c10d, name)() for name in names if hasattr(c10d, name)]
        if dumps:
            path = output / f"flight-recorder-{folder}" / f"rank_{rank}"
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(max(dumps, key=len))


def main() -> None:
    arguments = parse_arguments()
    # A rank has a session of its own, so nothing else would end it once torchrun is killed.
    faulthandler.dump_traceback_later(arguments.seconds, exit=True)
    rank = int(os.environ["RANK"])
    os.environ["TORCH_FR_BUFFER_SIZE"] = os.environ["TORCH_NCCL_TRACE_BUFFER_SIZE"] = "200"
    os.environ["TORCH_NCCL_ENABLE_TIMING"] = "1"

    import torch
    import torch.distributed as dist
    from torch import profiler

    device = torch.device("cpu")
    activities = [profiler.ProfilerActivity.CPU]
    if arguments.backend == "nccl":
        gpus = torch.cuda.device_count()
        if gpus < RANKS:
            # NCCL refuses two ranks of one host on a GPU, so each poses as a host.
            os.environ["NCCL_HOSTID"] = f"ddp-job-{rank}"
        device = torch.device("cuda", rank % gpus)
        torch.cuda.set_device(device)
        activities.append(profiler.ProfilerActivity.CUDA)
    dist.init_process_group(arguments.backend)
    pair = dist.new_subgroups(2)[0] if arguments.subgroups else None
    layers = [torch.nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(2)]
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Sequential(*layers).to(device))

    def ones(count: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
        return torch.ones(count, dtype=dtype, device=device)

    def step() -> None:
        model.zero_grad()
        model(ones(8 * WIDTH).view(8, WIDTH)).sum().backward()
        dist.all_gather_into_tensor(ones(RANKS * PIECE), ones(PIECE))
        total = ones(PIECE, torch.float64)
        dist.reduce_scatter_tensor(total, ones(RANKS * PIECE, torch.float64))
        dist.broadcast(ones(3 * PIECE, torch.int64), src=1)
        dist.all_to_all_single(ones(RANKS * PIECE), ones(RANKS * PIECE))
        if pair is not None:
            dist.all_reduce(ones(PIECE, torch.bfloat16), group=pair)
        # This also waits for the GPU, so that no call is left for the next step's profile.
        assert total[0].item() == RANKS

    folder = arguments.output / "profile"
    folder.mkdir(parents=True, exist_ok=True)
    options = {}
    if arguments.execution_trace:
        observer = profiler.ExecutionTraceObserver()
        observer.register_callback(str(folder / f"execution_{rank}.json"))
        options["execution_trace_observer"] = observer
    with profiler.profile(
        activities=activities,
        schedule=profiler.schedule(wait=0, warmup=WARMUP_STEPS, active=RECORDED_STEPS, repeat=1),
        record_shapes=not arguments.no_shapes,
        on_trace_ready=profiler.tensorboard_trace_handler(
            str(folder), f"rank{rank}", use_gzip=arguments.gzip
        ),
        **options,
    ) as recording:
        for _ in range(WARMUP_STEPS + RECORDED_STEPS):
            step()
            recording.step()
    dump_flight_recorder(arguments.output, rank)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
