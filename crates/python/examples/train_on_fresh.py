"""Trains a small PyTorch network on fresh mixtures, and scores it in other rooms. It needs no download."""

import argparse

import torch
from torch import nn
from torch.utils.data import DataLoader

import seldgen
from seldgen.torch import FreshDataset


class Network(nn.Module):
    """From features of [example, 7, time, 64] to ACCDOA, with one frame for every five."""

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.convolutions = nn.Sequential()
        for inputs, pool in [(7, (5, 4)), (32, (1, 2)), (32, (1, 2))]:
            block = [nn.Conv2d(inputs, 32, 3, padding=1), nn.MaxPool2d(pool), nn.BatchNorm2d(32), nn.ReLU()]
            self.convolutions.extend(block)
        self.gru = nn.GRU(32 * 4, 64, batch_first=True, bidirectional=True)
        self.head = nn.Sequential(nn.Linear(128, outputs), nn.Tanh())

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        maps = self.convolutions(features.contiguous(memory_format=torch.channels_last))
        return self.head(self.gru(maps.transpose(1, 2).flatten(2))[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rirs", default="builtin:shoebox")
    parser.add_argument("--clips", default="builtin:demo")
    parser.add_argument("--epochs", type=int, default=10)
    args = parser.parse_args()
    torch.manual_seed(0)

    # ACCDOA holds one source of a class.
    scenes = {"rirs": args.rirs, "clips": args.clips, "same_class_overlap": False}
    data = FreshDataset(**scenes, form="accdoa")
    loader = DataLoader(data, batch_size=16, num_workers=1, persistent_workers=True)
    network = Network(data.targets.output_width)
    optimiser = torch.optim.Adam(network.parameters(), lr=3e-3)
    for epoch in range(args.epochs):
        data.set_epoch(epoch)
        for features, target in loader:
            loss = nn.functional.mse_loss(network(features), target)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        print(f"epoch {epoch + 1}: loss {loss.item():.4f}")

    # Fold 4 has the test clips, and simulated rooms of its own.
    references, predictions = [], []
    network.eval().requires_grad_(False)
    for mixture in seldgen.Synthesizer(**scenes, fold=4, classes=data.classes):
        standardised = seldgen.standardise(seldgen.features(mixture.audio), data.statistics)
        references.append(mixture.labels)
        predictions.append(data.targets.decode(network(torch.from_numpy(standardised)[None])[0]))
    scores = seldgen.score(references, predictions, classes=data.classes)["macro"]["scores"]
    print(", ".join(f"{metric} {value:.3f}" for metric, value in scores.items()))


if __name__ == "__main__":
    main()
