"""What people use instead: a frozen encoder with a usual classifier. Needs the extra `peers`."""

import os
import re
import sys
import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

os.environ |= {"HF_HUB_DISABLE_TELEMETRY": "1", "ORT_DISABLE_TELEMETRY": "1"}
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import numpy as np
import onnxruntime
import openvino
import torch
from onnxruntime.quantization import quantize_dynamic
from PIL import Image, ImageOps
from scipy.special import softmax
from sklearn.covariance import LedoitWolf
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from transformers import AutoModel, AutoTokenizer, DetrForObjectDetection

from seenbefore.encoders.spec import IMAGENET_MEAN, IMAGENET_STD
from seenbefore.parallel import ordered_map

BATCH, GPU_BATCH = 16, 64
DINOV2, SIGLIP2 = "dinov2", "siglip2"
REPOSITORIES = {DINOV2: "facebook/dinov2-small", SIGLIP2: "google/siglip2-base-patch16-224"}
SCALING = {DINOV2: (IMAGENET_MEAN, IMAGENET_STD), SIGLIP2: (127.5, 127.5)}
Recipe = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def _input(path: Path, cropped: bool = False, encoder: str = DINOV2, side: int = 224) -> np.ndarray:
    """The whole image, or its middle as the makers' preprocessing takes it."""
    with Image.open(path) as file:
        image = file.convert("RGB")
    image = (
        ImageOps.crop(ImageOps.fit(image, (256, 256)), 16)
        if cropped
        else image.resize((side, side))
    )
    pixels = np.asarray(image, np.float32)
    mean, std = np.float32(SCALING[encoder])
    scaled = (pixels - mean) / std
    return np.ascontiguousarray(np.moveaxis(scaled, 2, 0))


@cache
def _model(encoder: str = DINOV2) -> Any:
    place = REPOSITORIES[encoder]
    if folder := os.environ.get("SEENBEFORE_WEIGHTS"):  # then with its config.json
        place = f"{folder}/{place.partition('/')[2]}"
    return AutoModel.from_pretrained(place).eval()


@cache
def _requests(encoder: str) -> Any:
    return _in_openvino(getattr(_model(encoder), "vision_model", _model(encoder)), 224)


def compiled_detr(repository: str, side: int) -> Any:
    return _in_openvino(DetrForObjectDetection.from_pretrained(repository).eval(), side)


def detr_input(path: Path, side: int) -> np.ndarray:
    return _input(path, side=side)[None]


def _in_openvino(model: Any, side: int) -> Any:
    with warnings.catch_warnings(action="ignore"):
        sample = torch.zeros(1, 3, side, side)
        converted = openvino.convert_model(model, example_input=sample, input=list(sample.shape))
    settings = {"PERFORMANCE_HINT": "THROUGHPUT"}
    if os.environ.get("ONEDNN_MAX_CPU_ISA") == "AVX2":  # it would still ask for bfloat16
        settings["INFERENCE_PRECISION_HINT"] = "f32"
    return openvino.AsyncInferQueue(openvino.compile_model(converted, "CPU", settings))


@cache
def _int8_session(encoder: str) -> Any:
    """With the dynamic quantisation that ONNX Runtime's docs advise for transformers."""
    model = getattr(_model(encoder), "vision_model", _model(encoder))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # a call for each core is faster
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        plain, int8 = f"{folder}/plain.onnx", f"{folder}/int8.onnx"
        sample = (torch.zeros(1, 3, 224, 224),)
        torch.onnx.export(model, sample, plain, input_names=["pixels"], dynamo=False)
        quantize_dynamic(plain, int8, ["MatMul"], per_channel=True, reduce_range=True)
        return onnxruntime.InferenceSession(int8, options, ["CPUExecutionProvider"])


def embed_with_onnx_runtime(paths: list[Path], encoder: str = DINOV2) -> np.ndarray:
    session = _int8_session(encoder)

    def embed(path: Path) -> np.ndarray:
        return session.run(None, {"pixels": _input(path, encoder=encoder)[None]})[1][0]

    return normalize(np.stack(list(ordered_map(embed, paths))))


@torch.inference_mode()
def embed_on_gpu(paths: list[Path], threads: int) -> np.ndarray:
    model = _model().to("cuda", torch.bfloat16)
    batches = (paths[start : start + GPU_BATCH] for start in range(0, len(paths), GPU_BATCH))
    inputs = ordered_map(lambda batch: np.stack(list(map(_input, batch))), batches, threads)
    outputs = [model(torch.from_numpy(x).cuda().bfloat16()).pooler_output for x in inputs]
    return normalize(torch.cat(outputs).float().cpu().numpy())


@torch.inference_mode()
def embed_with_transformers(paths: list[Path]) -> np.ndarray:
    batches = (paths[start : start + BATCH] for start in range(0, len(paths), BATCH))
    inputs = (torch.from_numpy(np.stack([_input(path) for path in batch])) for batch in batches)
    return normalize(torch.cat([_model()(batch).pooler_output for batch in inputs]).numpy())


def embed_with_openvino(
    paths: list[Path], cropped: bool = False, encoder: str = DINOV2
) -> np.ndarray:
    requests = _requests(encoder)
    vectors = np.empty((len(paths), requests[0].get_output_tensor(1).shape[-1]))

    def keep(request: Any, row: int) -> None:
        vectors[row] = request.get_output_tensor(1).data

    _ = requests[0].get_output_tensor(1).data  # the first access must not race; see runtime.py
    requests.set_callback(keep)
    for row, path in enumerate(paths):
        requests.start_async(_input(path, cropped, encoder)[None], row)
    requests.wait_all()
    return normalize(vectors)


@torch.inference_mode()
def embed_names(names: list[str]) -> np.ndarray:
    """With the prompt of SigLIP 2's makers."""
    texts = [f"This is a photo of {re.sub('[-_]', ' ', name)}.".lower() for name in names]
    tokenizer = AutoTokenizer.from_pretrained(_model(SIGLIP2).name_or_path)
    tokens = tokenizer(texts, padding="max_length", max_length=64, return_tensors="pt").input_ids
    return normalize(_model(SIGLIP2).text_model(tokens).pooler_output.numpy())


def _centres(examples: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.array([examples[labels == label].mean(axis=0) for label in np.unique(labels)])


def nearest_neighbour(examples: np.ndarray, labels: np.ndarray, queries: np.ndarray) -> np.ndarray:
    cosines = queries @ examples.T
    return np.stack([cosines[:, labels == label].max(axis=1) for label in np.unique(labels)], 1)


def class_means(examples: np.ndarray, labels: np.ndarray, queries: np.ndarray) -> np.ndarray:
    return queries @ normalize(_centres(examples, labels)).T


def _probe(examples: np.ndarray, labels: np.ndarray) -> LogisticRegression:
    with warnings.catch_warnings(action="ignore"):
        return LogisticRegression(C=100, max_iter=1000).fit(examples, labels)


def probe_softmax(examples: np.ndarray, labels: np.ndarray, queries: np.ndarray) -> np.ndarray:
    return _probe(examples, labels).predict_proba(queries)


def probe_logit(examples: np.ndarray, labels: np.ndarray, queries: np.ndarray) -> np.ndarray:
    return _probe(examples, labels).decision_function(queries)


def relative_mahalanobis(
    examples: np.ndarray, labels: np.ndarray, queries: np.ndarray
) -> np.ndarray:
    centres = _centres(examples, labels)
    within = LedoitWolf().fit(examples - centres[labels])
    background = LedoitWolf().fit(examples).mahalanobis(queries)
    return np.stack([background - within.mahalanobis(queries - centre) for centre in centres], 1)


def zero_shot(names: np.ndarray, queries: np.ndarray) -> dict[str, np.ndarray]:
    """By the highest cosine, and by the highest softmax (Ming et al., 2022)."""
    cosines = queries @ names.T
    return {"zero-shot, cosine": cosines, "zero-shot, softmax": softmax(cosines, axis=1)}


def tip_adapter(
    examples: np.ndarray, labels: np.ndarray, names: np.ndarray, queries: np.ndarray
) -> np.ndarray:
    """Names and examples together, at the defaults of Zhang et al. (2022)."""
    cache = np.exp(5.5 * (queries @ examples.T - 1)) @ np.eye(len(names))[labels]
    return 100 * queries @ names.T + cache


RECIPES: dict[str, Recipe] = {
    "nearest neighbour": nearest_neighbour,
    "class means": class_means,
    "linear probe, softmax": probe_softmax,
    "linear probe, logit": probe_logit,
    "relative Mahalanobis": relative_mahalanobis,
}
