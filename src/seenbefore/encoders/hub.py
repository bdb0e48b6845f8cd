"""A timm or transformers model on the hub, exported once as an ONNX file with its spec."""

import re
from pathlib import Path

from seenbefore.atomic import written_whole
from seenbefore.encoders.download import LONGEST_WAIT, WHOLE, download
from seenbefore.encoders.runtime.cache import cache_folder
from seenbefore.encoders.weights import check_allowed
from seenbefore.errors import SeenBeforeError
from seenbefore.extras import require
from seenbefore.progress import watcher

WEIGHTS, CONFIG, PREPROCESSOR = "model.safetensors", "config.json", "preprocessor_config.json"
LARGEST = 2000  # megabytes; a model with a text tower is larger than the graph that is kept


def is_model_name(text: str) -> bool:
    """Such as `timm/resnet18.a1_in1k`. The mistyped path of a file must not go to the hub."""
    named = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", text, re.ASCII)
    return bool(named) and not text.lower().endswith(".onnx") and not Path(text).parent.exists()


def exported(name: str) -> Path:
    path = cache_folder() / "exported" / f"{name.replace('/', '--')}.onnx"
    if path.exists():
        return path
    require("train")
    try:
        folder = _fetched(name)
        watcher.get()(f"Exporting {name}", 0, None)
        from seenbefore.encoders.graphs.hub_models import export

        graph, spec = export(folder)
    except SeenBeforeError as error:
        raise SeenBeforeError(f"{name} cannot be used as an encoder: {error}") from error
    except Exception as error:  # the hub's, timm's, transformers' or torch's own
        cause = (str(error).strip() or repr(error)).splitlines()[0]
        raise SeenBeforeError(f"{name} cannot be used as an encoder: {cause}") from error
    path.parent.mkdir(parents=True, exist_ok=True)
    with written_whole(path) as graph_file, written_whole(path.with_suffix(".toml")) as spec_file:
        graph_file.write_bytes(graph)
        spec_file.write_text("".join(f"{key} = {value}\n" for key, value in spec.items()))
    return path


def _fetched(name: str) -> Path:
    """The folder of its settings and weights. Neither code nor pickles are fetched."""
    from huggingface_hub import constants, errors, get_hf_file_metadata, hf_hub_download, hf_hub_url
    from huggingface_hub.utils.tqdm import disable_progress_bars

    constants.HF_HUB_DISABLE_TELEMETRY = True
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_WAIT)
    disable_progress_bars()
    try:
        folder = Path(hf_hub_download(name, CONFIG)).parent
    except (errors.HfHubHTTPError, errors.LocalEntryNotFoundError) as error:
        raise SeenBeforeError("no such file is here, and the hub gave no such model") from error
    if "pretrained_cfg" not in (folder / CONFIG).read_text(encoding="utf-8"):
        try:
            hf_hub_download(name, PREPROCESSOR, revision=folder.name)
        except (errors.HfHubHTTPError, errors.EntryNotFoundError) as error:
            raise SeenBeforeError("it does not say how to prepare an image") from error
    if not (folder / WEIGHTS).exists():
        address = hf_hub_url(name, WEIGHTS, revision=folder.name)
        try:
            facts = get_hf_file_metadata(address, timeout=constants.HF_HUB_ETAG_TIMEOUT)
        except errors.HfHubHTTPError as error:
            raise SeenBeforeError(f"it has no {WEIGHTS}, the one safe form of weights") from error
        if (megabytes := -(-(facts.size or 0) // 10**6)) > LARGEST:
            raise SeenBeforeError(f"its weights are larger than {LARGEST:,} MB")
        check_allowed(megabytes, "Raise that")
        download(address, WHOLE, folder / WEIGHTS, name, megabytes, facts.etag or "")
    return folder
