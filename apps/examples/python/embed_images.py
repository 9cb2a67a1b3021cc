"""Embeds every image of a file with a PyTorch model, on a GPU if there is one."""

import numpy as np
import torch
from torch import nn

import flowrun

np.save("images.npy", np.random.default_rng(0).integers(0, 256, (1000, 32, 32, 3), np.uint8))

device = "cuda" if torch.cuda.is_available() else "cpu"
model = nn.Sequential(
    nn.Conv2d(3, 16, 3, stride=2),
    nn.ReLU(),
    nn.Conv2d(16, 64, 3, stride=2),
    nn.AdaptiveAvgPool2d(1),
    nn.Flatten(),
)
model.to(device).eval()


def embed(images: torch.Tensor) -> torch.Tensor:
    return nn.functional.normalize(model(images.permute(0, 3, 1, 2) / 255))


nodes: list[dict[str, object]] = [
    {"op": "read", "path": "images.npy"},
    {"op": "python", "function": embed, "batch": 256, "arrays": "torch"},
    {"op": "write", "path": "embeddings.npy"},
]
flowrun.run(nodes, runtime={"device": device}, progress=True)

with torch.no_grad():
    expected = embed(torch.from_numpy(np.load("images.npy")).to(device)).cpu()
embeddings = np.load("embeddings.npy")
print(*embeddings.shape, np.allclose(embeddings, expected, atol=1e-3))
