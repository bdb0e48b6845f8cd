"""Joint training of the real meta-classifier, on an encoder so small that it runs to the end."""

import numpy as np
import torch
from drawn import save
from PIL import Image
from torch import nn

from seenbefore.encoders.spec import Shape
from seenbefore.images.augment import SHIFTED
from seenbefore.progress import silent
from seenbefore.scoring.roc import balance
from seenbefore.train_options import Options
from seenbefore.training.batches import BatchLoader
from seenbefore.training.dataset import Split
from seenbefore.training.loop import Trainer
from seenbefore.training.meta import WIDTH, JointObjective, MetaClassifier
from seenbefore.training.networks import Net
from seenbefore.training.run import TrainingRun
from seenbefore.training.sources import folder_dataset

TRAINED, NEW, SIDE = range(16), range(16, 24), 16


class TinyNet(Net):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.AvgPool2d(4), nn.Flatten(), nn.Linear(48, WIDTH), nn.ReLU())

    def forward(self, pixels):
        return self.layers(pixels.float().permute(0, 3, 1, 2) / 64 - 2)


def tiles(label, count, seed):
    """Four coloured tiles are the class."""
    look = np.random.default_rng(label).uniform(30, 225, (2, 2, 3)).repeat(8, 0).repeat(8, 1)
    noise = np.random.default_rng([label, seed]).normal(0, 20, (count, SIDE, SIDE, 3))
    return (look + noise).clip(0, 255).astype(np.uint8)


@torch.no_grad()
def judgements(net, head, labels):
    """On new images: the share of queries whose own class gets the highest logit; and the mean of
    own classes above a logit of 0 and other classes below it."""
    vectors = torch.stack([net(torch.from_numpy(tiles(label, 6, seed=1))) for label in labels])
    sets = [[torch.cat([own[:1], other[1:]]) for other in vectors] for own in vectors]
    logits = head(torch.stack([torch.stack(row) for row in sets])).numpy()
    same = np.eye(len(labels), dtype=bool)
    named = np.mean(logits.argmax(axis=1) == np.arange(len(labels)))
    return named, balance(logits[same], logits[~same], 0)


def test_the_head_learns_to_tell_same_from_other_also_for_new_classes(tmp_path):
    for label in TRAINED:
        save(
            list(map(Image.fromarray, tiles(label, 8, seed=0))),
            tmp_path / "in" / str(label),
            ".png",
        )
    data, cpu = folder_dataset(tmp_path / "in", None, silent), torch.device("cpu")
    torch.manual_seed(0)
    net, head, trainer = TinyNet(), MetaClassifier().eval(), Trainer(cpu, 0, tmp_path, silent)
    untrained, before = judgements(net, head, NEW), net.layers[2].weight.clone()
    loader = BatchLoader(data, Shape(SIDE, SIDE), SHIFTED, None, cpu)
    run = TrainingRun(net, data, Split.of(data.labels, data.folds, 0, 0), loader, trainer)
    trainer.fit(JointObjective(run, head, Options("meta-joint", learning_rate=3e-3)), epochs=6)
    assert untrained[0] < 0.5
    assert min(judgements(net, head, TRAINED)) > 0.85 and min(judgements(net, head, NEW)) > 0.8
    assert not torch.allclose(net.layers[2].weight, before, atol=1e-3)
