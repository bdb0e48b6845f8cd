"""Each recipe: its network, how it sees its images, and its lessons."""

from dataclasses import dataclass
from functools import partial

import torch

from seenbefore.encoders.builtin import DINOV2_SMALL, EFFICIENTNET_B0
from seenbefore.encoders.spec import Pooling, Shape
from seenbefore.images.augment import altered_copy, augmented_copy
from seenbefore.scoring.shapes import scaled
from seenbefore.training import meta, metric
from seenbefore.training.backbones import Dinov2Net, EfficientNetNet
from seenbefore.training.course import Course
from seenbefore.training.data import Split, TrainingSet
from seenbefore.training.loop import Outcome, Run
from seenbefore.training.networks import Net, ThesisNet
from seenbefore.training.options import THESIS_NETS, Options
from seenbefore.training.pictures import Pictures

ADAPTED_BLOCKS = 3
# A crop at this scale shows the subject at about its size in a whole image, for 40% of the work.
CROPPED_SCALE, CROPS = 0.625, (0.4, 1.0)
PAIR_EPOCHS = 1.5  # for each epoch of the encoder, as in the paper


@dataclass(frozen=True)
class Task:
    data: TrainingSet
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


def learn(task: Task, options: Options, run: Run) -> Learnt:
    torch.manual_seed(options.seed)
    if options.recipe == "adapt":
        return _adapt(task, options, run)
    return (_thesis if options.recipe in THESIS_NETS else _meta)(task, options, run)


def _adapt(task: Task, options: Options, run: Run) -> Learnt:
    views: list[tuple[int, Pooling]] = (
        [(8, "grid"), (6, "grid")] if task.layouts else [(12, "token")]
    )
    net = Dinov2Net(DINOV2_SMALL, views).to(run.device)
    net.train_only_last(ADAPTED_BLOCKS)
    augment = augmented_copy if task.layouts else partial(altered_copy, sides=CROPS)
    smaller = None if task.layouts else scaled(task.shape, CROPPED_SCALE)
    pictures = Pictures(task.data, task.shape, augment, options["mask"], run.device, smaller)
    lesson = metric.AdaptLesson(Course(net, task.data, task.split, pictures, run), options)
    return Learnt(options, net, task.shape, run.teach(lesson.to(run.device), options["epochs"]))


def _thesis(task: Task, options: Options, run: Run) -> Learnt:
    shape = Shape(*options["size"][::-1])
    net = ThesisNet(options.recipe, shape, options.colour, options["embedding_size"]).to(run.device)
    pictures = Pictures(task.data, shape, augmented_copy, options["mask"], run.device)
    kind = metric.AutoencoderLesson if options.loss == "autoencoder" else metric.MetricLesson
    lesson = kind(Course(net, task.data, task.split, pictures, run), options)
    return Learnt(options, net, shape, run.teach(lesson.to(run.device), options["epochs"]))


def _meta(task: Task, options: Options, run: Run) -> Learnt:
    shape, epochs = Shape(*options["size"][::-1]), options["epochs"]
    net = EfficientNetNet(EFFICIENTNET_B0, [(8, "mean")]).to(run.device)
    head = meta.MetaClassifier().to(run.device)
    pictures = Pictures(task.data, shape, altered_copy, options["mask"], run.device)
    course = Course(net, task.data, task.split, pictures, run)
    if options.recipe == "meta-joint":
        outcome = run.teach(meta.JointLesson(course, head, options).to(run.device), epochs)
    else:
        first = run.teach(meta.EncoderLesson(course, options).to(run.device), epochs, "the encoder")
        pairs = meta.PairLesson(course, head)
        merit = run.teach(pairs, round(PAIR_EPOCHS * epochs), "the meta-classifier").merit
        outcome = Outcome(first.epochs, merit)
    return Learnt(options, net, shape, outcome, head)
