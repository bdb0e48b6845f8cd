"""SigLIP 2 (Tschannen et al., 2025), from the weights in transformers' layout: an image tower and
a text tower, whose summary vectors lie in one space."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from seenbefore.arrays import unit
from seenbefore.encoders.graphs.builder import FLOAT, PIXELS, Graph
from seenbefore.encoders.graphs.transformer import Transformer, timm_reader
from seenbefore.encoders.graphs.vit import VisionTransformer
from seenbefore.encoders.runtime import devices
from seenbefore.encoders.runtime.trial import Trial
from seenbefore.encoders.spec import Shape
from seenbefore.encoders.weights import Release, locate, read_weights
from seenbefore.parallel import ordered_map

NAME, DEPTH, HEAD_WIDTH, GELU = "siglip2-base", 12, 64, "tanh"
TOKENS = 64  # of a text; it was trained with padding to this length, and no mask
TRIED_TEXTS = (
    "fox",
    "a photo of a red bicycle.",
    "milk, 1 litre",
    "ein Igel",
    "the harbour at night",
)
HEADER, IMAGE_TOWER, END = 49_024, 1_129_264_008, 1_500_800_904  # where they end, start and end
QKV = tuple(f"self_attn.{part}_proj" for part in "qkv")
BLOCKS = {"norm1": "layer_norm1", "norm2": "layer_norm2", "attn.proj": "self_attn.out_proj"}
RELEASE = Release(
    "google/siglip2-base-patch16-224",
    "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    "6fe38e4e77df5f63da0f0ab0b38bacd10f13122921b8c28c7d2926ad9701c3d9",
    megabytes=372,
    licence="Apache-2.0",
    part="image-tower",
    spans=((0, HEADER), (IMAGE_TOWER, END)),
)


@dataclass(frozen=True, kw_only=True, eq=False)
class PooledByAttention(VisionTransformer):
    """It has no class token: a learnt query attends to the patches."""

    global_pool = "map"

    def _summary(self, layers: Transformer, tokens: str) -> str:
        """The query is fixed, so keys and values need not be worked out for each patch."""
        graph, weight = layers.graph, layers.weight
        gain, shift = weight("norm.weight"), weight("norm.bias")
        width = len(gain)
        queries, keys, values = weight("attn_pool.in_proj_weight").reshape(3, -1, HEAD_WIDTH, width)
        of_query, _, of_value = weight("attn_pool.in_proj_bias").reshape(3, -1, HEAD_WIDTH)
        query = (queries @ weight("attn_pool.latent").ravel() + of_query) / HEAD_WIDTH**0.5
        x = layers.normal(tokens, width)
        logits = graph("MatMul", x, np.einsum("hd,hdw->wh", query, keys * gain))
        shares = graph("Softmax", graph("Transpose", logits, perm=[0, 2, 1]), axis=-1)
        means = graph("Reshape", graph("MatMul", shares, x), [0, -1, 1, width])
        heads = graph("MatMul", means, (values * gain).transpose(0, 2, 1))
        joined = graph(
            "Add", graph("Reshape", heads, [0, 1, -1]), (values @ shift + of_value).ravel()
        )
        pooled = layers.dense(joined, "attn_pool.proj")
        return layers.with_mlp(pooled, "attn_pool.norm", "attn_pool")


@dataclass(frozen=True)
class TextTower:
    weights: Release
    tokenizer: Release
    width: int = 768

    @property
    def releases(self) -> tuple[Release, ...]:
        return self.weights, self.tokenizer

    def __call__(self, texts: Sequence[str]) -> Iterator[np.ndarray]:
        from tokenizers import Tokenizer

        table = read_weights(NAME, self.weights)["text_model.embeddings.token_embedding.weight"]
        tokenizer = Tokenizer.from_file(str(locate(NAME, self.tokenizer)))
        tokenizer.enable_truncation(TOKENS)
        tokenizer.encode_special_tokens = True  # "<eos>" in a name is only text

        def rows(text: str) -> np.ndarray:
            return table[tokenizer.encode(text.lower()).ids]

        key = self.weights.sha256
        trial = Trial(key, lambda _: self.graph(), lambda: list(map(rows, TRIED_TEXTS)))
        network = devices.load(key, trial.graph, trial)
        return ordered_map(lambda text: unit(network(rows(text))["text"]), texts, network.lanes)

    def graph(self) -> bytes:
        """From the tokens' rows of the vocabulary, which is too large to lie in the graph."""
        weights = read_weights(NAME, self.weights)
        renamed = {"blocks.": "encoder.layers.", **BLOCKS, "norm.": "final_layer_norm."}
        weight = timm_reader(
            {n.removeprefix("text_model."): w for n, w in weights.items()}, renamed, QKV
        )
        positions = weight("embeddings.position_embedding.weight")
        graph = Graph(positions.shape, FLOAT)
        layers, x = Transformer(graph, weight, HEAD_WIDTH, GELU), graph("Add", PIXELS, positions)
        for layer in range(DEPTH):
            x = layers.block(f"blocks.{layer}", x)
        last = layers.norm(graph("Slice", x, [TOKENS - 1], [TOKENS], [1]))
        graph.output("text", graph("Reshape", layers.dense(last, "head"), [0, -1]))
        return graph.serialise()


SIGLIP2_BASE = PooledByAttention(
    name=NAME,
    release=RELEASE,
    offered=((12, "token"), (12, "centre"), (9, "mean"), (8, "grid"), (5, "grid")),
    full_cost=2.9,
    patch_size=16,
    mean=np.full(3, 127.5),
    std=np.full(3, 127.5),
    fixed_shape=Shape(224, 224),  # at 160x160 it loses most of its lead
    depth=DEPTH,
    prefix_tokens=(),
    gelu=GELU,
    renamed={
        "blocks.": "vision_model.encoder.layers.",
        **BLOCKS,
        "patch_embed.proj": "vision_model.embeddings.patch_embedding",
        "pos_embed": "vision_model.embeddings.position_embedding.weight",
        "attn_pool.latent": "vision_model.head.probe",
        "attn_pool.in_proj": "vision_model.head.attention.in_proj",
        "attn_pool.proj": "vision_model.head.attention.out_proj",
        "attn_pool.norm.": "vision_model.head.layernorm.",
        "attn_pool.": "vision_model.head.",
        "norm.": "vision_model.post_layernorm.",
    },
    qkv=QKV,
    kept_in_float=("blocks.0.mlp.fc2",),
    text=TextTower(
        replace(
            RELEASE,
            sha256="fecef132c2bc721ec362f3cac838f27c5eaa4dd168a8655a71cb7185dec56ddd",
            megabytes=1129,
            part="text-tower",
            spans=((0, IMAGE_TOWER),),
        ),
        Release(
            RELEASE.repository,
            RELEASE.revision,
            "cb9140fae3ac5122c972d37adf83e1248471a38147ad76f8215c8872c6fd8322",
            megabytes=34,
            licence=RELEASE.licence,
            file="tokenizer.json",
        ),
    ),
)
