"""Peak memory of `classify` on inputs at the stated limits. It makes its own files, of some GB."""

import json
import os
from pathlib import Path

import numpy as np
from PIL import Image
from scale import timed
from tasks import print_header, print_row, run_part

from seenbefore import Gallery
from seenbefore.images.decode import MAX_PIXELS
from seenbefore.images.memory import BUDGET, BYTES, USUAL_BYTES
from seenbefore.inputs.box_formats.json_files import MAX_JSON_BYTES
from seenbefore.synthetic import write_plates
from seenbefore.tables import MAX_BYTES

LARGEST_AVIF = 5900  # Pillow cannot read back much larger ones that it has written
KINDS = [
    ("PNG", "RGB", {"compress_level": 1}),
    ("PNG", "RGBA", {"compress_level": 1}),
    ("PNG", "LA", {"compress_level": 1}),
    ("PNG", "I;16", {"compress_level": 1}),
    ("JPEG", "CMYK", {"progressive": True}),
    ("TIFF", "F", {}),
    ("TIFF", "RGBA", {"compression": "tiff_lzw", "strip_size": 2**30}),
    ("WEBP", "RGBA", {"method": 0}),
    ("AVIF", "RGBA", {"speed": 10, "subsampling": "4:4:4"}),
    ("HEIF", "RGB", {"quality": 30, "tile_size": 2048, "enc_params": {"preset": "ultrafast"}}),
    ("JPEG2000", "RGBA", {}),
]


def drawn_gallery(work: Path) -> Path:
    write_plates(work / "set", classes=4, unknown=0, train=2, test=1)
    Gallery(work / "gallery").add(work / "set" / "train")
    return work / "gallery"


def images(folder: Path, work: Path) -> None:
    """Four files at once, each turned by its EXIF and as large as its format may be."""
    gallery, exif = drawn_gallery(work), Image.Exif()
    exif[274] = 6
    small = Image.fromarray(np.random.default_rng(0).integers(0, 256, (20, 20, 4), np.uint8))
    print_header("format", "mode", "megapixels", "seconds", "peak MB")
    for kind, mode, options in KINDS:
        side = int(min(MAX_PIXELS, BUDGET // BYTES.get(kind, USUAL_BYTES)) ** 0.5)
        side = min(side, LARGEST_AVIF) if kind == "AVIF" else side
        image = small.resize((side, side), Image.Resampling.NEAREST)
        image = image.convert("L" if mode in ("I;16", "F") else "RGBA").convert(mode)
        image.save(work / "image", kind, exif=exif.tobytes(), **options)
        seconds, peak = timed("classify", gallery, *[work / "image"] * 4)
        print_row(kind, mode, round(side**2 / 10**6), round(seconds), peak)


def boxes(folder: Path, work: Path) -> None:
    """One box for each of millions of images, of which one is there."""
    gallery, query = drawn_gallery(work), work / "0.jpg"
    os.link(next((work / "set" / "test").glob("*/*")), query)
    found = [{"category": "1", "conf": 0.9, "bbox": [0.1, 0.1, 0.5, 0.5]}]
    detections = json.dumps({"file": "N.jpg", "detections": found})
    image = json.dumps({"id": "N", "file_name": "N.jpg", "width": 640, "height": 480})
    annotation = json.dumps({"id": "N", "image_id": "N", "category_id": 1, "bbox": [1, 1, 90, 90]})
    coco = ['{"annotations": [', annotation, '], "images": [', image, "]}"]
    print_header("file", "MB", "boxes", "seconds", "peak MB")
    for name, most, separator, parts in (
        ("a.csv", MAX_BYTES, "\n", ["path,left,top,right,bottom\n", "N.jpg,1,1,90,90", "\n"]),
        ("megadetector.json", MAX_JSON_BYTES, ",", ['{"images": [', detections, "]}"]),
        ("coco.json", MAX_JSON_BYTES, ",", coco),
    ):
        count = most // sum(len(record.replace("N", "12345678")) + 1 for record in parts[1::2])
        with (work / name).open("w") as file:
            for place, part in enumerate(parts):
                for number in range(count if place % 2 else 1):
                    file.write(separator * bool(number) + part.replace("N", str(number)))
        seconds, peak = timed("classify", gallery, query, "--boxes", work / name)
        print_row(name, (work / name).stat().st_size // 10**6, f"{count:,}", round(seconds), peak)
        (work / name).unlink()


if __name__ == "__main__":
    run_part(__doc__, images, boxes)
