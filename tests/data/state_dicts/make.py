"""Saves a tiny 2022 baseline in each form that `seldgen import` reads. Needs torch and safetensors."""

from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import nn


def main() -> None:
    torch.manual_seed(0)
    blocks = {
        str(3 * index): nn.ModuleDict({"conv": nn.Conv2d(inputs, 2, 3), "bn": nn.BatchNorm2d(2)})
        for index, inputs in enumerate((7, 2, 2))
    }
    model = nn.ModuleDict(
        {
            "conv_block_list": nn.ModuleDict(blocks),
            "gru": nn.GRU(4, 2, 2, bidirectional=True),
            "fnn_list": nn.ModuleList([nn.Linear(2, 2), nn.Linear(2, 9)]),
        }
    )
    here = Path(__file__).parent
    save_file(model.state_dict(), here / "plain.safetensors")
    torch.save(model.state_dict(), here / "zip.h5")
    # As a training script might leave it: in the old container, with strides, a prefix and other entries.
    for block in blocks.values():
        block["conv"].weight.data = block["conv"].weight.data.contiguous(memory_format=torch.channels_last)
    checkpoint = {"epoch": 3, "model": model.state_dict(prefix="module."), "loss": torch.zeros(1)}
    torch.save(checkpoint, here / "legacy_nested.pt", _use_new_zipfile_serialization=False)


if __name__ == "__main__":
    main()
