"""Optional parts, and what to say when one is not installed."""

from importlib.util import find_spec

from seenbefore.errors import SeenBeforeError

MODULES = {
    "report": ("jinja2", "matplotlib"),
    "ray": ("pyarrow", "ray"),
    "serve": ("fastapi", "prometheus_client", "python_multipart", "uvicorn"),
    "video": ("av",),
    "train": ("onnxscript", "optuna", "pytorch_metric_learning", "timm", "torch", "transformers"),
}


def require(extra: str) -> None:
    if not all(map(find_spec, MODULES[extra])):
        raise SeenBeforeError(
            f"this needs the extra {extra!r}; in seenbefore's folder, run: pip install '.[{extra}]'"
        )
