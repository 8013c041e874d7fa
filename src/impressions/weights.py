"""Pretrained weights: fetched once, checked, and recorded for the stages that use them."""

import os
import re
import socket
from http.client import HTTPException
from pathlib import Path
from typing import Self
from urllib.parse import urlparse

from pydantic import BaseModel

from impressions.errors import UserError
from impressions.files import atomic, digest, file_digest, write_text
from impressions.progress import say

UNTRAINED = "untrained"
TIMEOUT_SECONDS = 60
# PyTorch's convention: a file's name ends in the start of its SHA-256. A date is not one.
HASH_IN_NAME = re.compile(r"-(?!20\d{6}\.)([0-9a-f]{8,64})\.\w+$")
HUB_FILES = [
    "config.json",
    "preprocessor_config.json",
    "tokenizer*",
    "special_tokens_map.json",
    "vocab.*",
    "merges.txt",
]


class Weights(BaseModel):
    name: str
    source: str  # a URL, a Hugging Face name, a path, or "untrained"
    digest: str
    path: Path
    revision: str | None = None  # on Hugging Face

    @classmethod
    def read(cls, record: Path) -> Self:
        return cls.model_validate_json(record.read_bytes())

    def write(self, record: Path) -> None:
        write_text(record, self.model_dump_json(indent=1))


def is_url(source: str) -> bool:
    return urlparse(source).scheme in ("http", "https")


def is_at_hand(source: str, folder: Path) -> bool:
    """A quick guess at whether fetching will need no download."""
    if is_url(source):
        return _kept_at(source, folder).exists()
    hub = Path(os.environ.get("HF_HOME", "~/.cache/huggingface"), "hub").expanduser()
    return source == UNTRAINED or Path(source).exists() or (hub / f"models--{source.replace('/', '--')}").exists()


def _kept_at(url: str, folder: Path) -> Path:
    name = Path(urlparse(url).path).name
    return folder / name if HASH_IN_NAME.search(name) else folder / digest(url) / name


def fetch(name: str, source: str, folder: Path, output: Path, revision: str | None = None) -> None:
    if source == UNTRAINED:
        path = _untrained(name, folder)
    elif is_url(source):
        path = _downloaded(name, source, folder)
    elif Path(source).exists():
        path = Path(source).absolute()
    elif Path(source).is_absolute():
        raise UserError(f"The setting sources.{name} is {source}, which does not exist.")
    else:
        path = _from_hub(name, source, revision)
        revision = path.name
    content = _content_digest(path) if source != UNTRAINED else UNTRAINED
    expected = HASH_IN_NAME.search(path.name) if is_url(source) else None
    if expected and not content.startswith(expected[1]):
        raise UserError(f"{path} is not the file its name promises: its SHA-256 is {content}. Replace or remove it.")
    Weights(name=name, source=source, digest=content, path=path, revision=revision).write(output)


def _content_digest(path: Path) -> str:
    if path.is_file():
        return file_digest(path)
    # Not the tokenizer's optional extras, which depend on who else has used the same cache.
    kept = sorted(file for pattern in ("config.json", "*.safetensors") for file in path.glob(pattern))
    return digest([file_digest(file) for file in kept + (sorted(path.glob("*.bin")) if len(kept) < 2 else [])])


def _downloaded(name: str, url: str, folder: Path) -> Path:
    path = _kept_at(url, folder)
    if not path.exists():
        from torch.hub import download_url_to_file

        say(f"Fetching {url}")
        path.parent.mkdir(parents=True, exist_ok=True)
        socket.setdefaulttimeout(TIMEOUT_SECONDS)
        expected = HASH_IN_NAME.search(path.name)
        try:
            download_url_to_file(url, str(path), expected[1] if expected else None)
        except (OSError, HTTPException, RuntimeError) as error:
            raise UserError(
                f"Could not fetch {url} ({error}).\n"
                f"Download it yourself and put it at {path}, or give its path as the setting sources.{name}."
            ) from None
    return path


def _from_hub(name: str, source: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    if is_at_hand(source, Path()):
        disable_progress_bars()
    else:
        say(f"Fetching {source} from Hugging Face")
    try:
        for patterns in (["model*.safetensors*"], ["pytorch_model*.bin*"]):
            path = Path(snapshot_download(source, revision=revision, allow_patterns=HUB_FILES + patterns))
            if any(path.glob(patterns[0])):
                return path
        raise FileNotFoundError("it has no PyTorch weights")
    except Exception as error:  # the hub's client has no one base class for its failures
        raise UserError(
            f"Could not fetch https://huggingface.co/{source} ({str(error).strip().splitlines()[0]}).\n"
            f"Download its files into a folder yourself, and give that folder as the setting sources.{name}."
        ) from None


def _untrained(name: str, folder: Path) -> Path:
    path = folder / f"{name}-untrained.pth"
    if not path.exists():
        import torch

        from impressions.features.untrained import state_dict

        with atomic(path) as scratch, scratch.open("wb") as file:
            torch.save(state_dict(name), file)
    return path
