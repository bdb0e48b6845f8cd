"""DINOv2 (Oquab et al., 2023), from the weights in transformers' layout."""

from dataclasses import replace

from seenbefore.encoders.graphs.vit import VisionTransformer
from seenbefore.encoders.spec import IMAGENET_MEAN, IMAGENET_STD
from seenbefore.encoders.weights import Release

DINOV2_SMALL = VisionTransformer(
    name="dinov2-small",
    release=Release(
        "facebook/dinov2-small",
        "ed25f3a31f01632728cabb09d1542f84ab7b0056",
        "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
        megabytes=88,
        licence="Apache-2.0",
    ),
    offered=(
        (12, "token"), (12, "centre"), (9, "mean"), (6, "centre"),
        (8, "grid"), (6, "grid"), (12, "grid"),
    ),
    full_cost=1,
    patch_size=14,
    mean=IMAGENET_MEAN,
    std=IMAGENET_STD,
    depth=12,
    layer_scale=True,
    renamed={
        "blocks.": "encoder.layer.",
        "attn.proj": "attention.output.dense",
        "ls1.gamma": "layer_scale1.lambda1",
        "ls2.gamma": "layer_scale2.lambda1",
        "patch_embed.proj": "embeddings.patch_embeddings.projection",
        "pos_embed": "embeddings.position_embeddings",
        "cls_token": "embeddings.cls_token",
        "norm.": "layernorm.",
    },
    qkv=tuple(f"attention.attention.{part}" for part in ("query", "key", "value")),
    kept_in_float=("blocks.0.mlp",),  # in int8 it drifts as much as all the others together
)  # fmt: skip
DINOV2_BASE = replace(
    DINOV2_SMALL,
    name="dinov2-base",
    release=Release(
        "facebook/dinov2-base",
        "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
        "d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841",
        megabytes=346,
        licence="Apache-2.0",
    ),
    full_cost=3.6,
)
