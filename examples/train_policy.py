"""Train a small policy on RLDS episodes, on the CPU and without TensorFlow.

    python examples/train_policy.py [FOLDER [CAMERA]]

It sees the last two frames and predicts the next eight actions. FOLDER is a TFDS folder whose steps have an `action`
with the gripper last, such as Bridge, and CAMERA is a key such as observation/image_0. Without FOLDER it draws some
episodes of its own.
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from recordkit import BatchLoader, StepDataset
from recordkit.tfds import DatasetWriter

EPOCHS = 8
CHUNK = 8


def draw_episodes(folder: Path, count: int = 16, length: int = 12) -> None:
    """A white square moves in a straight line, and the action is its velocity and a gripper."""
    generator = np.random.default_rng(0)
    with DatasetWriter(folder, "squares") as writer:
        for _ in range(count):
            velocity, frames = generator.uniform(-2, 2, 2), np.zeros((length, 64, 64, 3), np.uint8)
            for step, frame in enumerate(frames):
                top, left = (28 + step * velocity).astype(int)
                frame[top : top + 8, left : left + 8] = 255
            action = np.array([*velocity, 1], np.float32)
            writer.write({"steps": [{"observation": {"image_0": frame}, "action": action} for frame in frames]})


def without_last_step(episode: dict[str, Any]) -> dict[str, Any]:
    """In RLDS the action of the last step was never taken."""
    return {key: values[:-1] for key, values in episode.items()}


def train(folder: Path, camera: str = "observation/image_0") -> None:
    width = len(StepDataset(folder, keys=["action"])[0]["action"])
    steps = StepDataset(
        folder,
        size=64,
        windows={camera: [-1, 0], "action": range(CHUNK)},
        keys=[],
        episode_transform=without_last_step,
        normalize={"action": "quantiles"},
        normalize_mask={"action": [True] * (width - 1) + [False]},
    )
    loader = BatchLoader(steps, 16, shuffle=True)
    torch.manual_seed(0)
    eyes = nn.Conv2d(6, 16, 4, 4), nn.GroupNorm(4, 16), nn.ReLU(), nn.Conv2d(16, 32, 4, 4), nn.ReLU(), nn.Flatten()
    policy = nn.Sequential(*eyes, nn.Linear(32 * 4 * 4, CHUNK * width), nn.Unflatten(1, (CHUNK, width)))
    optimizer = torch.optim.Adam(policy.parameters(), 1e-3)
    for epoch in range(EPOCHS):
        total = 0.0
        for batch in loader:
            frames = batch[camera].permute(0, 1, 4, 2, 3).flatten(1, 2) / 127.5 - 1  # From N×2×H×W×3 to N×6×H×W.
            predicted = policy(frames)
            is_real = ~batch["action_is_pad"]  # A chunk may reach past the end of its episode.
            loss: Any = nn.functional.mse_loss(predicted[is_real], batch["action"][is_real])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item()
        print(f"epoch {epoch}: loss {total / len(loader):.3f}", flush=True)
    print("An action for the robot:", steps.unnormalize("action", predicted[0, 0]).detach().numpy().round(3))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        if len(sys.argv) == 1:
            draw_episodes(Path(scratch))
        train(Path(sys.argv[1] if len(sys.argv) > 1 else scratch), *sys.argv[2:])
