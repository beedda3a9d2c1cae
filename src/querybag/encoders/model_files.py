"""Find a model, on the hub or in a folder, and copy what its ONNX export needs into an index."""

import json
import shutil
import tempfile
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from querybag.encoders.hardware import gpu
from querybag.encoders.packing import MODEL_FILE, RECIPE_FILE, TOKENIZER_FILE, Recipe
from querybag.schema.errors import EncoderError
from querybag.schema.settings import TUNING_FILE, EncoderSettings

# This export of the default model has no sentence-transformers files, which would say that it reads 256 tokens.
DEFAULT_EXPORT, DEFAULT_MAX_TOKENS = "Xenova/all-MiniLM-L6-v2", 256
DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
_DEFAULT_NAMES = ("all-MiniLM-L6-v2", DEFAULT_MODEL, DEFAULT_EXPORT)
_WEIGHTS = ("onnx/model.onnx", "model.onnx")
_POOLINGS = {"cls": "cls", "max": "max", "lasttoken": "last", "mean": "mean"}
MAX_CHUNK_TOKENS = 512  # attention is quadratic, so longer chunks are too slow on a CPU
MAX_HUB_SECONDS = 86_400  # mirrors of the hub ask for a timeout of decades, and its client overflows past 24 days


def export_in(source: Path) -> Path | None:
    """A model's own ONNX export, if it has one that is whole: most leave a Dense layer out."""
    weights = next((source / name for name in _WEIGHTS if (source / name).is_file()), None)
    if weights is None or not (source / TOKENIZER_FILE).is_file():
        return None
    has_dense = any(module["type"].endswith("Dense") for module in read_json(source, "modules.json", []))
    return None if has_dense and not _pools_itself(weights) else weights


def install(weights: Path, tokenizer: Path, recipe: Recipe, folder: Path) -> None:
    """Write the model at the recipe's precision, its tokenizer and the recipe into `folder`."""
    shutil.copyfile(tokenizer, folder / TOKENIZER_FILE)
    (folder / RECIPE_FILE).write_text(json.dumps(asdict(recipe)), encoding="utf-8")
    convert(weights, folder / MODEL_FILE, recipe.precision)


def is_cross_encoder(source: Path) -> bool:
    kinds = read_json(source, "config.json", {}).get("architectures") or []
    return any(kind.endswith("ForSequenceClassification") for kind in kinds)


def source_folder(name: str, *, trainable: bool = False) -> Path:
    """With its ONNX export, or if it is to be `trainable` with its safetensors. Never with a pickle or code."""
    if Path(name).is_dir():
        return Path(name)
    from huggingface_hub import constants, snapshot_download
    from huggingface_hub.utils.tqdm import tqdm

    class Unseen(tqdm):
        """A library draws no bars of its own accord."""

        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options | {"disable": True})  # type: ignore[no-untyped-call]

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, MAX_HUB_SECONDS)
    repository = name if name not in _DEFAULT_NAMES else DEFAULT_MODEL if trainable else DEFAULT_EXPORT
    exports = [*_WEIGHTS, *(f"{weights}?data" for weights in _WEIGHTS)]
    wanted = ["*.json", *(("*.safetensors", "*.txt", "*.model") if trainable else exports)]
    try:
        return Path(snapshot_download(repository, allow_patterns=wanted, tqdm_class=Unseen))
    except Exception as error:  # the hub client raises its own, its HTTP library's and the system's
        raise EncoderError(
            f"{name}: no such folder, and it could not be fetched from huggingface.co "
            f"({str(error).strip().partition(chr(10))[0]}). Check the name and the network, or give a folder."
        ) from error


def recipe_of(source: Path, settings: EncoderSettings) -> Recipe:
    read = partial(read_json, source)
    flags = read("1_Pooling/config.json", {})
    modes = [
        flags.get("pooling_mode", ""),
        *(name.split("_")[2] for name, on in flags.items() if on is True and "_mode_" in name),
    ]
    prompts = read("config_sentence_transformers.json", {}).get("prompts") or {}
    origin = f"{Path(settings.name).name} {read('config.json', {}).get('_name_or_path', '')}".lower()
    if "e5-" in origin and not any(prompts.values()):  # the E5 family states its prefixes only in prose
        prompts = {"query": "query: ", "passage": "passage: "}
    limit = read("sentence_bert_config.json", {}).get("max_seq_length") or (
        DEFAULT_MAX_TOKENS
        if settings.name in _DEFAULT_NAMES
        else read("tokenizer_config.json", {}).get("model_max_length", MAX_CHUNK_TOKENS)
    )
    document_prefix = prompts.get("document") or prompts.get("passage") or ""
    own_pooling = next((_POOLINGS[mode] for mode in modes if mode in _POOLINGS), "cls" if "bge-" in origin else "mean")
    return Recipe(
        pooling=settings.pooling or own_pooling,
        query_prefix=prompts.get("query", "") if settings.query_prefix is None else settings.query_prefix,
        document_prefix=document_prefix if settings.document_prefix is None else settings.document_prefix,
        max_tokens=settings.max_tokens or int(min(limit, MAX_CHUNK_TOKENS)),
        precision=settings.precision or ("fp32" if gpu() else "int8"),  # a GPU has no such int8 products
        taught_until=float(read(TUNING_FILE, {}).get("taught_until", 0)),
    )


def read_json(source: Path, name: str, absent: Any) -> Any:
    try:
        return json.loads((source / name).read_bytes()) if (source / name).is_file() else absent
    except ValueError as error:
        raise EncoderError(f"{source / name}: not valid JSON ({error}).") from error


def _pools_itself(weights: Path) -> bool:
    import onnx

    return any(out.name == "sentence_embedding" for out in onnx.load(weights, load_external_data=False).graph.output)


def convert(weights: Path, target: Path, precision: str) -> None:
    import onnx

    from querybag.encoders.quantising import quantise

    files = list(weights.parent.glob(f"{weights.name}*"))
    try:
        if precision != "int8" and files == [weights]:
            onnx.load_model_from_string(written := weights.read_bytes())  # only to see that it is one
            target.write_bytes(written)
            return
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:  # ONNX refuses the links of the hub's cache
            for file in files:
                shutil.copyfile(file, Path(scratch, file.name))
            model = onnx.load(Path(scratch, weights.name))
        if precision == "int8":
            quantise(model)
        onnx.save(model, target)
    except OSError:
        raise
    except Exception as error:  # protobuf and ONNX share no base class
        raise EncoderError(f"{weights}: not a usable ONNX model ({error}).") from error
