"""Whisper, from a Hugging Face checkpoint or one of OpenAI's `.pt` files."""

import json
from pathlib import Path

import numpy as np
import torch
import whisper
from safetensors.torch import load_file
from torch import Tensor, nn
from whisper.audio import N_FRAMES, N_SAMPLES
from whisper.tokenizer import LANGUAGES, TO_LANGUAGE_CODE

from impressions.features.pretrained.checkpoints import checkpoint
from impressions.features.pretrained.weights import tensor_files
from impressions.runtime import hardware
from impressions.runtime.errors import UserError, unknown
from impressions.storage.files import cached_while_unchanged

# Hugging Face's names for the parts, and OpenAI's. Order matters.
RENAMED = {
    "model.": "",
    "layers": "blocks",
    "embed_positions.weight": "positional_embedding",
    "embed_tokens": "token_embedding",
    "encoder.layer_norm": "encoder.ln_post",
    "decoder.layer_norm": "decoder.ln",
    "final_layer_norm": "mlp_ln",
    "_layer_norm": "_ln",
    "self_attn": "attn",
    "encoder_attn": "cross_attn",
    "q_proj": "query",
    "k_proj": "key",
    "v_proj": "value",
    "out_proj": "out",
    "fc1": "mlp.0",
    "fc2": "mlp.2",
}
DIMENSIONS = (
    *("num_mel_bins", "max_source_positions", "d_model", "encoder_attention_heads", "encoder_layers"),
    *("vocab_size", "max_target_positions", "d_model", "decoder_attention_heads", "decoder_layers"),
)
# Whisper's own default keeps a confident "Thank you." heard in noise, however sure it is that nobody spoke.
NO_SPEECH = 0.6


class _Remembering(nn.Module):
    """Whisper encodes a window again to detect its language, and for each retry. That is half of its time."""

    def __init__(self, encoder: nn.Module) -> None:
        super().__init__()
        self.encoder = encoder
        self.last: tuple[Tensor, Tensor] | None = None

    def forward(self, mel: Tensor) -> Tensor:
        if self.last is None or not torch.equal(mel, self.last[0]):
            self.last = mel, self.encoder(mel)
        return self.last[1]


@cached_while_unchanged()
def load(weights: Path, device: torch.device) -> whisper.Whisper:
    if weights.is_file():
        with checkpoint(weights, "Whisper") as content:
            model = whisper.Whisper(whisper.ModelDimensions(**content["dims"]))
            model.load_state_dict(content["model_state_dict"])
    else:
        config = json.loads((weights / "config.json").read_bytes())
        model = whisper.Whisper(whisper.ModelDimensions(*(config[name] for name in DIMENSIONS)))
        files = tensor_files(weights)
        parts = (load_file(f) if f.suffix == ".safetensors" else torch.load(f, "cpu", weights_only=True) for f in files)
        state = {_renamed(key): values for part in parts for key, values in part.items() if key != "proj_out.weight"}
        model.load_state_dict(state)
    model.encoder = _Remembering(model.encoder)
    return model.to(device).eval()


def _renamed(key: str) -> str:
    for theirs, ours in RENAMED.items():
        key = key.replace(theirs, ours)
    return key


def _language(model: whisper.Whisper, samples: np.ndarray) -> str:
    """From the first window, padded as it will be for decoding, so that its encoding can be used again."""
    mel = whisper.log_mel_spectrogram(samples, model.dims.n_mels, padding=N_SAMPLES)[:, :-N_FRAMES]
    dtype = torch.float16 if model.device.type == "cuda" else torch.float32
    _, chances = model.detect_language(whisper.pad_or_trim(mel, N_FRAMES).to(model.device, dtype))
    return max(chances, key=chances.get)


def transcribe(samples: np.ndarray, weights: Path, device: str, language: str | None) -> str:
    if language and language.lower() not in LANGUAGES | TO_LANGUAGE_CODE:
        raise UserError(f"Setting transcript.language: {unknown('language', language, LANGUAGES | TO_LANGUAGE_CODE)}")
    model = load(weights, hardware.choose_device(device))
    language = language or (_language(model, samples) if model.is_multilingual else "en")
    torch.manual_seed(0)  # it samples when greedy decoding goes in circles
    result = model.transcribe(
        samples,
        language=language,
        fp16=model.device.type == "cuda",
        condition_on_previous_text=False,
        # Timestamps say where to go on. One window of English fits in one pass, and they would have its end heard
        # twice. Other languages can run out of tokens first.
        without_timestamps=len(samples) <= N_SAMPLES and language.lower() in ("en", "english"),
    )
    return "".join(part["text"] for part in result["segments"] if part["no_speech_prob"] < NO_SPEECH).strip()
