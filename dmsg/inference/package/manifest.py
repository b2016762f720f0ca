"""A model package's description of itself."""

import hashlib
import json
from pathlib import Path
from typing import Literal

import orjson
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from dmsg.errors import ModelError
from dmsg.inference.fast.tuning import Tuning
from dmsg.inference.paper.freshness import Curve

FORMAT = 2  # format 1 had the paper's network alone, and no prefixes
MANIFEST = "manifest.json"
PREPARE = "prepare.onnx"  # all that does not change between steps
SAMPLER = "sampler.int8.onnx"  # every step, in one call, for CPUs
STEP = "step.float.onnx"  # one step, for GPUs
ARRAYS = "arrays.safetensors"  # the item encoder, and the noise schedule or the memory
GOLDEN = "golden.safetensors"
TOKENIZER = "tokenizer.json"

Precision = Literal["int8", "float"]
ItemKind = Literal["text", "cooccurrence"]
Pooling = Literal["mean", "cls"]

ENCODER_GRAPHS: dict[Precision, str] = {"int8": "onnx/model_quantized.onnx", "float": "onnx/model.onnx"}


class Document(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Hub(Document):
    repository: str
    revision: str


class EncoderSpec(Document):
    name: str
    pooling: Pooling
    max_tokens: int
    files: dict[str, str]  # SHA-256 by path
    hub: Hub | None = None  # where the files are, when the package leaves them out
    prompt_prefix: str | None = None  # such as e5's "query: "
    item_prefix: str | None = None


class Manifest(Document):
    format: int
    preset: str
    items: ItemKind
    length: int  # the default slate size
    latent_dim: int
    text_dim: int
    context_tokens: int  # prompt tokens that cross-attention reads; 0 without it
    settings: Tuning | Curve  # for the default network, or for the paper's
    quantised: bool = True  # false where int8 strayed, and the CPU's graph stayed in float
    encoder: EncoderSpec
    space: str  # the id of the item space
    files: dict[str, str]  # SHA-256 by path
    training: dict[str, float]  # how long it trained and how it scored, for people
    version: str = Field(default="", exclude=True)  # of the stored manifest; `read_manifest` fills it in


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:12]


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def verified(path: Path, checksum: str, remedy: str) -> Path:
    if not path.is_file():
        raise ModelError(f"{path} is missing: {remedy}")
    if sha256(path) != checksum:
        raise ModelError(f"{path} does not match its checksum: {remedy}")
    return path


def read_document[R: Document](path: Path, kind: type[R], newest: int) -> R:
    """A JSON file of a numbered format, from 1 to `newest`."""
    try:
        text = path.read_bytes()
        if (found := json.loads(text)["format"]) not in range(1, newest + 1):
            raise ModelError(f"{path} has format {found!r}, and this DMSG reads 1 to {newest}: upgrade DMSG")
        return kind.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        raise ModelError(f"{path} is damaged: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    except ValueError, KeyError, TypeError:
        raise ModelError(f"{path} is damaged: it is not a JSON object with a format number") from None


def read_manifest(package: Path) -> Manifest:
    """The manifest, once every file that it lists has matched its checksum."""
    if not (package / MANIFEST).is_file():
        raise ModelError(
            f"{package} is not a model package: it has no {MANIFEST}. "
            "`dmsg export CHECKPOINT_DIR --out DIR` makes one"
        )
    manifest = read_document(package / MANIFEST, Manifest, FORMAT)
    for name in (PREPARE, SAMPLER, STEP, ARRAYS, GOLDEN):
        verified(package / name, manifest.files.get(name, ""), "copy or export the model package again")
    return manifest.model_copy(update={"version": stored_version((package / MANIFEST).read_bytes())})


def stored_version(manifest: bytes) -> str:
    """A hash of the stored JSON, without its spacing and its nulls. No class of ours can change it."""
    content = json.loads(manifest, object_pairs_hook=lambda pairs: {k: v for k, v in pairs if v is not None})
    return digest(orjson.dumps(content))
