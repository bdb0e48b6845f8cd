"""Each worker opens its own copy of the gallery, and answers blocks of paths."""

import json
import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import onnx
import pyarrow as pa
import ray
from pyarrow import parquet

from seenbefore import use_device
from seenbefore.distributed import locations
from seenbefore.errors import SeenBeforeError
from seenbefore.gallery import Gallery
from seenbefore.names import as_text
from seenbefore.parallel import ordered_map

BLOCK = (8, 500)  # images; a block is what is done again when a worker dies
BLOCKS_FOR_EACH_WORKER = 8
DOWNLOADS = 8
_TEXT, _NUMBER, _FLAG, _WHOLE = pa.string(), pa.float64(), pa.bool_(), pa.int64()
SCHEMA = pa.schema(
    {
        "path": _TEXT, "label": _TEXT, "nearest": _TEXT, "score": _NUMBER, "threshold": _NUMBER,
        "unsure": _FLAG, "provisional": _FLAG, "group": _TEXT, "group_confidence": _NUMBER,
        "example": _TEXT, "example_id": _WHOLE, "revision": _WHOLE, "error": _TEXT,
        "runners_up": pa.list_(pa.struct({"label": _TEXT, "score": _NUMBER, "provisional": _FLAG})),
        "probability": _NUMBER, "worn": _FLAG, "box": pa.list_(_NUMBER), "box_confidence": _NUMBER,
        "time": _NUMBER, "frames": _WHOLE,
    }
)  # fmt: skip


class Worker:
    def __init__(self, gallery: Any, detector: Any, device: str, asked: dict[str, Any]) -> None:
        use_device(device)
        self._folder, self._asked = TemporaryDirectory(), dict(asked)
        self._gallery = Gallery(Path(self._folder.name, "gallery"))
        self._gallery.path.write_bytes(ray.get(gallery))
        if detector is not None:
            self._asked["detector"] = copy = Path(self._folder.name, "detector.onnx")
            copy.write_bytes(ray.get(detector))

    def __call__(self, block: pa.Table) -> pa.Table:
        wanted = [json.loads(text) for text in block["place"].to_pylist()]
        with TemporaryDirectory() as clips:
            images = ordered_map(partial(locations.fetched, Path(clips)), wanted, DOWNLOADS)
            answers = [
                replace(answer, path=wanted[answer.index][0])
                for answer in self._gallery.classify(images, **self._asked)
            ]
        rows = [json.dumps(answer.to_dict()) for answer in answers]
        return pa.table({"row": rows, "kind": [answer.kind for answer in answers]})


class Parts(ray.data.Datasink):  # type: ignore[misc]
    """A file for each task, named after it, so that a task that runs twice repeats no row."""

    def __init__(self, output: str, jsonl: bool) -> None:
        self._system, self._folder = locations.new_folder(output)
        self._jsonl, self.tally = jsonl, Counter[str]()

    def write(self, blocks: Iterable[pa.Table], ctx: Any) -> Counter[str]:
        table = pa.concat_tables(list(blocks))
        lines = table["row"].to_pylist()
        name = f"{self._folder}/part-{ctx.task_idx:06}.{'jsonl' if self._jsonl else 'parquet'}"
        self._system.create_dir(self._folder)
        with self._system.open_output_stream(name) as file:
            if self._jsonl:
                file.write("".join(f"{line}\n" for line in lines).encode())
            else:
                rows = [row | {"path": as_text(row["path"])} for row in map(json.loads, lines)]
                parquet.write_table(pa.Table.from_pylist(rows, SCHEMA), file)
        return Counter(table["kind"].to_pylist())

    def on_write_complete(self, write_result: Any) -> None:
        self.tally = sum(write_result.write_returns, Counter())


def classify(
    gallery: Path,
    paths: Sequence[str],
    output: str,
    jsonl: bool,
    device: str,
    asked: dict[str, Any],
) -> Counter[str]:
    """On the cluster that Ray is connected to. `asked` are options of `Gallery.classify`.
    Returns the number of answers of each kind."""
    wanted = pa.table(
        {"place": [json.dumps(each) for path in paths for each in locations.listed(path)]}
    )
    if not len(wanted):
        raise SeenBeforeError(f"found no images in {', '.join(paths)}")
    parts = Parts(output, jsonl)
    with TemporaryDirectory() as folder:
        Gallery(gallery).backup(copy := Path(folder, "gallery"))
        shared = ray.put(copy.read_bytes())
    detector = (
        ray.put(onnx.load(asked["detector"]).SerializeToString()) if asked.get("detector") else None
    )

    # One worker keeps a whole machine's cores busy, or one GPU.
    resource = "GPU" if device == "cuda" else "CPU"
    sizes = [
        n["Resources"][resource] for n in ray.nodes() if n["Alive"] and resource in n["Resources"]
    ]
    if not sizes:
        raise SeenBeforeError(f"the cluster has no node with a {resource}")
    each = 1 if device == "cuda" else min(sizes)
    workers = int(sum(size // each for size in sizes))
    size = max(BLOCK[0], min(BLOCK[1], len(wanted) // (BLOCKS_FOR_EACH_WORKER * workers)))
    blocks = [pa.Table.from_batches([batch]) for batch in wanted.to_batches(size)]

    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    answers = ray.data.from_arrow(blocks).map_batches(
        Worker,
        batch_size=None,
        batch_format="pyarrow",
        fn_constructor_args=(shared, detector, device, asked),
        compute=ray.data.ActorPoolStrategy(size=workers),
        **{f"num_{resource.lower()}s": each},
    )
    try:
        answers.write_datasink(parts, ray_remote_args={"num_cpus": 0})
    except ray.exceptions.RayError as error:
        cause = str(getattr(error, "cause", error)).strip().partition("\n")[0]
        raise SeenBeforeError(f"the cluster failed, and {output} is not whole: {cause}") from error
    return parts.tally
