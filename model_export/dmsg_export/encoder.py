"""The text encoder's part of a package: exported into it, or named for a download."""

import logging
from pathlib import Path

import onnx
import torch
from onnxruntime.quantization import quantize_dynamic
from torch import Tensor, nn

from dmsg.errors import ModelError
from dmsg.inference.package.manifest import ENCODER_GRAPHS, TOKENIZER, EncoderSpec, Hub, sha256
from dmsg.training.recipe import Recipe
from dmsg.training.text import SentenceEncoder
from dmsg_export.tracing import trace

# The default encoder, as ONNX graphs that are already published.
HUB = Hub(repository="Xenova/all-MiniLM-L6-v2", revision="751bff37182d3f1213fa05d7196b954e230abad9")
HUB_FILES = {
    TOKENIZER: "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
    ENCODER_GRAPHS["int8"]: "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
    ENCODER_GRAPHS["float"]: "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e",
}


class TokenStates(nn.Module):
    def __init__(self, transformer: nn.Module) -> None:
        super().__init__()
        self.transformer = transformer

    def forward(self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor) -> Tensor:
        states: Tensor = self.transformer(
            input_ids=input_ids, attention_mask=attention_mask, token_type_ids=token_type_ids
        )[0]
        return states


def named_encoder(encoder: SentenceEncoder) -> EncoderSpec:
    if encoder.name != Recipe.encoder:
        raise ModelError(
            f"only {Recipe.encoder} can be left out of a package, and this model has {encoder.name}"
        )
    return _spec(encoder, HUB_FILES, HUB)


def export_encoder(encoder: SentenceEncoder, package: Path) -> EncoderSpec:
    floats, int8 = (package / ENCODER_GRAPHS[precision] for precision in ("float", "int8"))
    floats.parent.mkdir()
    axes = {1: "sequence_length"}
    names = ("input_ids", "attention_mask", "token_type_ids")
    inputs = {name: (torch.full((1, 9), int(name != "token_type_ids")), axes) for name in names}
    transformer = encoder.model[0].auto_model
    transformer.set_attn_implementation("eager")
    onnx.save(trace(TokenStates(transformer), inputs, ["last_hidden_state"]), floats)
    logging.disable(logging.WARNING)  # it advises a pre-processing pass that tracing has already made
    try:
        quantize_dynamic(floats, int8, ["MatMul", "Gather"], per_channel=True, reduce_range=True)
    finally:
        logging.disable(logging.NOTSET)
    encoder.model.tokenizer.backend_tokenizer.save(str(package / TOKENIZER))
    return _spec(encoder, {name: sha256(package / name) for name in HUB_FILES}, None)


def _spec(encoder: SentenceEncoder, files: dict[str, str], hub: Hub | None) -> EncoderSpec:
    name = Path(encoder.name).name if Path(encoder.name).is_absolute() else encoder.name
    return EncoderSpec(
        name=name,
        pooling=encoder.pooling,
        max_tokens=encoder.max_tokens,
        files=files,
        hub=hub,
        prompt_prefix=encoder.prefixes[0] or None,
        item_prefix=encoder.prefixes[1] or None,
    )
