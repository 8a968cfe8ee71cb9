"""Fetches a network's published weights from Hugging Face, or reads them from a folder."""

import logging
import os
from collections.abc import Mapping
from pathlib import Path

from edgeid.errors import PluginError
from edgeid.plugin.extractor import Floats

WEIGHTS, CARD = "model.safetensors", "README.md"


def obtain_weights(network: str) -> tuple[Mapping[str, Floats], str]:
    """Return the weights, and a notice of their terms.

    `network` is a folder that holds them, their file, or `NAME@REVISION` on Hugging Face.
    """
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    place = Path(network).expanduser()
    if place.exists() or _can_only_be_a_path(network):
        file = place if place.suffix.lower() == ".safetensors" else place / WEIGHTS
        source, remedy = f"the file {file.name}", "copy it again"
    else:
        file = _download(network)
        name = network.partition("@")[0]
        source = f"https://huggingface.co/{name}, revision {file.parent.name}"
        remedy = f"delete {file.parents[2]} and try again"
    if not file.is_file():
        raise PluginError(f"There is no {file}; give the folder that holds the network's weights.")
    try:
        weights = load_file(file)
    except (SafetensorError, OSError, TypeError) as error:  # NumPy lacks some of its types
        raise PluginError(f"The weights {file} cannot be read ({error}); {remedy}.") from error
    notice = f"This model holds weights from {source}, converted to ONNX. Their own terms apply."
    card = file.with_name(CARD)
    if card.is_file():
        text = card.read_text(encoding="utf-8", errors="replace")
        notice += f" The model card that came with them, with their licence, follows.\n\n{text}"
    return weights, notice


def _can_only_be_a_path(network: str) -> bool:
    """A name on Hugging Face is `OWNER/NAME`, so a mistyped folder opens no connection."""
    name = network.partition("@")[0]
    foreign = name.startswith((".", "~", "/")) or (os.sep != "/" and os.sep in name)
    return foreign or name.count("/") != 1 or name.endswith(("/", ".safetensors"))


def _download(network: str) -> Path:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    name, _, revision = network.partition("@")
    chatter = logging.getLogger("huggingface_hub")  # it reports each of its tries
    level = chatter.level
    chatter.setLevel(logging.CRITICAL)
    try:
        with disable_progress_bars():
            hf_hub_download(name, CARD, revision=revision or None)
            return Path(hf_hub_download(name, WEIGHTS, revision=revision or None))
    except Exception as error:  # the client, the connection and the disk each have their own
        root = error.__cause__ or error
        cause = getattr(root, "strerror", None) or type(root).__name__
        raise PluginError(
            f"The network {name} could not be downloaded from huggingface.co "
            f"({cause}); check its name and your connection and try "
            f"again, or give a folder that holds its {WEIGHTS} with --network."
        ) from error
    finally:
        chatter.setLevel(level)
