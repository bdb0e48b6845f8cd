"""Each recipe: its network, how it sees its images, and its objectives."""

from dataclasses import dataclass

import torch

from seenbefore.encoders.registry import DEFAULT_CNN, DEFAULT_VIT
from seenbefore.encoders.spec import Shape
from seenbefore.images.augment import CLOSE_UP, CROPPED, SHIFTED
from seenbefore.train_options import THESIS_NETS, Options
from seenbefore.training import meta, metric_learning
from seenbefore.training.backbones import TorchEfficientNet, TorchVisionTransformer
from seenbefore.training.batches import BatchLoader
from seenbefore.training.dataset import Dataset, Split
from seenbefore.training.loop import Outcome, Trainer
from seenbefore.training.networks import Net, ThesisNet
from seenbefore.training.run import TrainingRun
from seenbefore.tuning.shapes import scaled

ADAPTED_BLOCKS = 3
# A crop at this scale shows the subject at about its size in a whole image, for 40% of the work.
CLOSE_UP_SCALE = 0.625
PAIR_EPOCHS = 1.5  # for each epoch of the encoder, as in the paper


@dataclass(frozen=True)
class Task:
    data: Dataset
    split: Split
    shape: Shape  # that suits its images
    layouts: bool  # whether its classes differ in layout, as designs do


@dataclass(frozen=True)
class Learnt:
    options: Options
    net: Net
    shape: Shape
    outcome: Outcome
    head: meta.MetaClassifier | None = None


def learn(task: Task, options: Options, trainer: Trainer) -> Learnt:
    torch.manual_seed(options.seed)
    if options.recipe == "adapt":
        return _adapt(task, options, trainer)
    return (_thesis if options.recipe in THESIS_NETS else _meta)(task, options, trainer)


def _adapt(task: Task, options: Options, trainer: Trainer) -> Learnt:
    grids = [view for view in DEFAULT_VIT.offered if view[1] == "grid"]
    views = grids[:2] if task.layouts else DEFAULT_VIT.offered[:1]
    net = TorchVisionTransformer(DEFAULT_VIT, views).to(trainer.device)
    net.train_only_last(ADAPTED_BLOCKS)
    augment = SHIFTED if task.layouts else CLOSE_UP
    smaller = None if task.layouts else scaled(task.shape, CLOSE_UP_SCALE, DEFAULT_VIT.patch_size)
    loader = BatchLoader(task.data, task.shape, augment, options["mask"], trainer.device, smaller)
    objective = metric_learning.AdaptObjective(
        TrainingRun(net, task.data, task.split, loader, trainer), options
    )
    return Learnt(
        options, net, task.shape, trainer.fit(objective.to(trainer.device), options["epochs"])
    )


def _thesis(task: Task, options: Options, trainer: Trainer) -> Learnt:
    shape = Shape(*options["size"][::-1])
    net = ThesisNet(options.recipe, shape, options.colour, options["embedding_size"]).to(
        trainer.device
    )
    loader = BatchLoader(task.data, shape, SHIFTED, options["mask"], trainer.device)
    kind = (
        metric_learning.AutoencoderObjective
        if options.loss == "autoencoder"
        else metric_learning.MetricObjective
    )
    objective = kind(TrainingRun(net, task.data, task.split, loader, trainer), options)
    return Learnt(options, net, shape, trainer.fit(objective.to(trainer.device), options["epochs"]))


def _meta(task: Task, options: Options, trainer: Trainer) -> Learnt:
    shape, epochs = Shape(*options["size"][::-1]), options["epochs"]
    net = TorchEfficientNet(DEFAULT_CNN, DEFAULT_CNN.offered[:1]).to(trainer.device)
    head = meta.MetaClassifier().to(trainer.device)
    loader = BatchLoader(task.data, shape, CROPPED, options["mask"], trainer.device)
    run = TrainingRun(net, task.data, task.split, loader, trainer)
    if options.recipe == "meta-joint":
        outcome = trainer.fit(meta.JointObjective(run, head, options).to(trainer.device), epochs)
    else:
        first = trainer.fit(
            meta.EncoderObjective(run, options).to(trainer.device), epochs, "the encoder"
        )
        pairs = meta.PairObjective(run, head)
        validation_score = trainer.fit(
            pairs, round(PAIR_EPOCHS * epochs), "the meta-classifier"
        ).validation_score
        outcome = Outcome(first.epochs, validation_score)
    return Learnt(options, net, shape, outcome, head)
