"""Seeded work for the GPU. Each function sets one up and returns its step."""

from collections.abc import Callable

import rlscope.api as rlscope

Step = Callable[[], None]
TRITON_KERNEL = "rlscope_check_scale"
OBSERVATIONS, ACTIONS, WIDTH, BATCH = 24, 6, 256, 256


def training(device: str) -> Step:
    """RL's usual shape, and a tracer's hardest case: many tiny kernels, and a wait for each action."""
    import numpy as np
    import torch
    from torch import nn

    torch.manual_seed(0)
    random = np.random.default_rng(0)
    layers = [nn.Linear(OBSERVATIONS, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU()]
    policy = nn.Sequential(*layers, nn.Linear(WIDTH, ACTIONS), nn.Tanh()).to(device)
    optimizer = torch.optim.Adam(policy.parameters())
    dynamics = random.normal(0, 0.2, (OBSERVATIONS, OBSERVATIONS + ACTIONS)).astype(np.float32)
    replay = random.normal(size=(4096, OBSERVATIONS)).astype(np.float32)
    state = replay[0].copy()

    def step() -> None:
        with rlscope.operation("inference"), torch.no_grad():
            action = policy(torch.from_numpy(state[None]).to(device)).cpu().numpy()[0]
        with rlscope.operation("step"):
            for _ in range(40):
                state[:] = np.tanh(dynamics @ np.concatenate([state, action]) + 0.1)
            replay[random.integers(len(replay))] = state
        with rlscope.operation("train_step"):
            batch = torch.from_numpy(replay[random.integers(len(replay), size=BATCH)]).to(device)
            optimizer.zero_grad()
            nn.functional.mse_loss(policy(batch), batch[:, :ACTIONS]).backward()
            optimizer.step()

    return step


def triton(device: str) -> Step:
    """One kernel a step, launched through the driver API alone."""
    import torch

    from calibration.gpu_check.triton_kernel import rlscope_check_scale

    torch.manual_seed(0)
    source, block = torch.rand(2**22 if device == "cuda" else 2**11, device=device), 1024
    target = torch.empty_like(source)

    def step() -> None:
        with rlscope.operation("inference"):
            rlscope_check_scale[(len(source) // block,)](source, target, BLOCK=block)

    step()
    torch.testing.assert_close(target, 2 * source)
    return step


def graph(device: str) -> Step:
    """One launch a step, of several kernels."""
    import torch

    torch.manual_seed(0)
    matrix = torch.rand(512, 512, device=device)

    def forward() -> "torch.Tensor":
        return torch.tanh(matrix @ matrix) @ matrix + 1

    # cuBLAS cannot allocate its workspace during a capture, so the stream runs the work once before.
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        forward()
    torch.cuda.synchronize()
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured, stream=stream):
        tensors = [matrix, forward()]

    def step() -> None:
        with rlscope.operation("inference"):
            captured.replay()
        assert tensors  # The graph holds only their addresses.

    return step


def jax(device: str) -> Step:
    import jax
    import jax.numpy as jnp

    matrix = jax.device_put(jax.random.uniform(jax.random.key(0), (512, 512)), jax.devices(device)[0])
    forward = jax.jit(lambda x: jnp.tanh(x @ x) @ x + 1)

    def step() -> None:
        with rlscope.operation("inference"):
            forward(matrix).block_until_ready()

    return step


def contrast(device: str) -> Step:
    """One operation fills the GPU, and the other occupies a single warp."""
    import torch

    large = torch.ones(2**28 if device == "cuda" else 2**10, device=device)
    small = torch.ones(1, device=device)

    def step() -> None:
        for name, tensor in (("wide", large), ("narrow", small)):
            with rlscope.operation(name):
                for _ in range(10):
                    tensor.add_(1)
                tensor[0].item()

    return step


WORKS = {work.__name__: work for work in (training, triton, graph, jax, contrast)}
