"""Listing and opening images, as upright RGB."""

import os
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from franchise._formats.folders import files_in
from franchise._formats.text import open_bytes
from franchise.pipeline.errors import InputError, warn

FORMATS = "PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP", "PPM"
MOST_PIXELS = 150_000_000

ImageSource = Path | np.ndarray


def list_images(data: Any) -> dict[str, ImageSource]:
    """By name: a file's own without its suffix, numbered if others have it too."""
    sources: list[ImageSource] = []
    for source in data if isinstance(data, list | tuple) else [data]:
        if isinstance(source, str | os.PathLike):
            path = Path(source)
            sources += files_in(path, "images", _is_image) if path.is_dir() else [path]
        elif isinstance(source, np.ndarray | Image.Image):
            sources.append(
                np.asarray(_to_rgb(source) if isinstance(source, Image.Image) else source)
            )
        else:
            raise InputError(f"an image is a path or an array, not {type(source).__name__}")
    if not sources:
        raise InputError("no image was given")
    named, taken = {}, Counter[str]()
    for number, source in enumerate(sources):
        name = stem = source.stem if isinstance(source, Path) else f"image_{number}"
        while any(taken[output.casefold()] for output in output_names(name)):
            taken[stem] += 1
            name = f"{stem}-{taken[stem] + 1}"
        if name != stem:
            warn(f"{source}: another image has its name, so it is called {name}")
        taken.update(output.casefold() for output in output_names(name))
        named[name] = source
    return named


def output_names(name: str) -> list[str]:
    return [f"{name}{kind}.png" for kind in ("", "_shared", "_overlay")]


def open_image(name: str, source: ImageSource) -> Image.Image:
    if isinstance(source, np.ndarray):
        return _from_array(name, source)
    with (
        open_bytes(source) as file,
        warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
    ):
        try:
            image = Image.open(file, formats=FORMATS)
            if image.width * image.height > MOST_PIXELS:
                raise Image.DecompressionBombError
            if image.format != "MPO" and (frames := getattr(image, "n_frames", 1)) > 1:
                warn(f"{source}: has {frames:,} frames, of which only the first is used")
            return _to_rgb(ImageOps.exif_transpose(image))
        except Image.DecompressionBombError:
            raise InputError(f"{source}: has more than {MOST_PIXELS:,} pixels") from None
        except Image.UnidentifiedImageError:
            raise InputError(f"{source}: not an image in {', '.join(FORMATS)} format") from None
        except (OSError, ValueError, SyntaxError, EOFError) as error:
            raise InputError(f"{source}: damaged or cut short ({error})") from error


def _is_image(path: Path) -> bool:
    return Image.registered_extensions().get(path.suffix.lower()) in FORMATS


def _to_rgb(image: Image.Image) -> Image.Image:
    """What is transparent is white."""
    if image.mode[0] in "IF":  # Pillow would clip these at 255
        return _from_array("the image", np.asarray(image))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def _from_array(name: str, pixels: np.ndarray) -> Image.Image:
    """Deeper than 8 bits, white is the largest value's power of two: cameras fill 10 to 16."""
    pixels = pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
    shaped = pixels.ndim >= 2 and pixels.shape[2:] in ((), (2,), (3,), (4,)) and pixels.size
    if not shaped or pixels.dtype.kind not in "biuf":
        raise InputError(
            f"{name}: should be numbers by (row, column[, channel]), not {pixels.shape}"
        )
    if pixels.dtype != np.uint8:
        values = np.nan_to_num(pixels.astype(np.float32), posinf=0, neginf=0)
        values -= min(values.min(), 0)
        white = 1 if values.max() <= 1 else 2 ** max(int(values.max()).bit_length(), 8) - 1
        pixels = np.rint(values * (255 / white)).clip(0, 255).astype(np.uint8)
    return _to_rgb(Image.fromarray(pixels))
