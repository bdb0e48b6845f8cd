"""Losses on embeddings and their classes (Haushofer, 2021, section 2.2)."""

import math

import torch
from pytorch_metric_learning import distances, losses, miners
from torch import Tensor, nn
from torch.nn import functional

RECONSTRUCTION_SHARE = 0.5  # lambda in eq. 2.21


def class_loss(name: str, classes: int, width: int, margin: float, scale: float) -> nn.Module:
    """Called with embeddings and labels. Those with class weights keep them in `W`."""
    if name == "softmax":
        return Softmax(classes, width)
    if name == "triplet":
        return Triplet(margin, "semihard")
    if name == "arcface":
        loss = losses.ArcFaceLoss(classes, width, margin=math.degrees(margin), scale=scale)
    elif name == "cosface":
        loss = losses.CosFaceLoss(classes, width, margin=margin, scale=scale)
    else:
        loss = SphereFace(classes, width, margin=margin)
    loss.W.data = functional.normalize(loss.W.data, dim=0)  # long ones would barely turn
    return loss


class SphereFace(losses.SphereFaceLoss):  # type: ignore[misc]
    """With any margin. The library takes whole ones, and from 2 up a new network collapses."""

    def init_margin(self) -> None:
        """Leaves it as it is."""

    def cast_types(self, dtype: torch.dtype, device: torch.device) -> None:
        """There is nothing but `W`, which moves with the module."""

    def modify_cosine_of_target_classes(self, cosines: Tensor) -> Tensor:
        angles = self.margin * self.get_angles(cosines)
        half_turns = (angles / math.pi).floor()  # past each, it goes on falling
        return (-1) ** half_turns * angles.cos() - 2 * half_turns


class Softmax(nn.Module):
    def __init__(self, classes: int, width: int) -> None:
        super().__init__()
        self.logits = nn.Linear(width, classes)

    def forward(self, embeddings: Tensor, labels: Tensor) -> Tensor:
        """Rows with a label of -1 do not count."""
        losses = functional.cross_entropy(
            self.logits(embeddings), labels, ignore_index=-1, reduction="none"
        )
        return losses.sum() / (labels >= 0).sum().clamp(1)


class Triplet(nn.Module):
    """By cosine distance, on the batch's triplets of one kind."""

    def __init__(self, margin: float, kind: str) -> None:
        super().__init__()
        self.miner = miners.TripletMarginMiner(margin, kind, distance=distances.CosineSimilarity())
        self.loss = losses.TripletMarginLoss(margin, distance=distances.CosineSimilarity())

    def forward(self, embeddings: Tensor, labels: Tensor) -> Tensor:
        return self.loss(embeddings, labels, self.miner(embeddings, labels))


class SupervisedAutoencoder(nn.Module):
    """Eq. 2.21: an embedding should decode to its class's reference, and equal the reference's."""

    def __init__(self, width: int, channels: int) -> None:
        super().__init__()
        self.decoder = nn.Sequential(
            nn.Linear(width, 64 * 4 * 8), nn.ReLU(), nn.Unflatten(1, (64, 4, 8)),
            nn.ConvTranspose2d(64, 32, 4, 2, 1), nn.ReLU(),
            nn.ConvTranspose2d(32, 16, 4, 2, 1), nn.ReLU(),
            nn.ConvTranspose2d(16, channels, 4, 2, 1),
        )  # fmt: skip

    def forward(self, embeddings: Tensor, of_references: Tensor, references: Tensor) -> Tensor:
        decoded = functional.interpolate(
            self.decoder(embeddings), references.shape[2:], mode="bilinear"
        )
        return torch.lerp(
            functional.mse_loss(embeddings, of_references),
            functional.mse_loss(decoded, references),
            RECONSTRUCTION_SHARE,
        )
