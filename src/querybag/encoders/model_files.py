"""Find an ONNX sentence encoder, on the hub or in a folder, and copy what it needs into an index."""

import json
import shutil
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

from querybag.encoders.encoder import MODEL_FILE, RECIPE_FILE, TOKENIZER_FILE, Recipe
from querybag.encoders.hardware import gpu
from querybag.schema.errors import EncoderError
from querybag.schema.settings import EncoderSettings

# This export of the default model has no sentence-transformers files, which would say that it reads 256 tokens.
DEFAULT_EXPORT, DEFAULT_MAX_TOKENS = "Xenova/all-MiniLM-L6-v2", 256
_DEFAULT_NAMES = ("all-MiniLM-L6-v2", "sentence-transformers/all-MiniLM-L6-v2", DEFAULT_EXPORT)
_WEIGHTS = ("onnx/model.onnx", "model.onnx")
_POOLINGS = {"cls": "cls", "max": "max", "lasttoken": "last", "mean": "mean"}
MAX_CHUNK_TOKENS = 512  # attention is quadratic, so longer chunks are too slow on a CPU


def install_encoder(settings: EncoderSettings, folder: Path) -> None:
    """Write the model at the wanted precision, its tokenizer and its recipe into `folder`."""
    source = _source_folder(settings.name)
    weights = next((source / name for name in _WEIGHTS if (source / name).is_file()), None)
    if weights is None or not (source / TOKENIZER_FILE).is_file():
        raise EncoderError(
            f"{settings.name}: an encoder needs {TOKENIZER_FILE} and one of {' or '.join(_WEIGHTS)}. "
            "Name a repository or folder that has an ONNX export."
        )
    recipe = _recipe(source, settings, weights)
    shutil.copyfile(source / TOKENIZER_FILE, folder / TOKENIZER_FILE)
    (folder / RECIPE_FILE).write_text(json.dumps(asdict(recipe)), encoding="utf-8")
    _convert(weights, folder / MODEL_FILE, recipe.precision)


def _source_folder(name: str) -> Path:
    if Path(name).is_dir():
        return Path(name)
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import tqdm

    class Unseen(tqdm):
        """A library draws no bars of its own accord."""

        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options | {"disable": True})  # type: ignore[no-untyped-call]

    repository = DEFAULT_EXPORT if name in _DEFAULT_NAMES else name
    wanted = ["*.json", *_WEIGHTS, *(f"{weights}?data" for weights in _WEIGHTS)]
    try:
        return Path(snapshot_download(repository, allow_patterns=wanted, tqdm_class=Unseen))
    except Exception as error:  # the hub client raises its own, its HTTP library's and the system's
        raise EncoderError(
            f"{name}: no such folder, and it could not be fetched from huggingface.co "
            f"({str(error).strip().partition(chr(10))[0]}). Check the name and the network, or give a folder."
        ) from error


def _recipe(source: Path, settings: EncoderSettings, weights: Path) -> Recipe:
    def read(name: str, absent: Any) -> Any:
        try:
            return json.loads((source / name).read_bytes()) if (source / name).is_file() else absent
        except ValueError as error:
            raise EncoderError(f"{source / name}: not valid JSON ({error}).") from error

    if any(module["type"].endswith("Dense") for module in read("modules.json", [])) and not _pools_itself(weights):
        raise EncoderError(
            f"{settings.name}: its Dense layer is not part of the ONNX export. "
            "Export the whole model, with a 'sentence_embedding' output."
        )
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
    )


def _pools_itself(weights: Path) -> bool:
    import onnx

    return any(out.name == "sentence_embedding" for out in onnx.load(weights, load_external_data=False).graph.output)


def _convert(weights: Path, target: Path, precision: str) -> None:
    import onnx

    from querybag.encoders.quantising import quantise

    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:  # ONNX refuses the links of the hub's cache
        for file in weights.parent.glob(f"{weights.name}*"):
            shutil.copyfile(file, Path(scratch, file.name))
        try:
            model = onnx.load(Path(scratch, weights.name))
            if precision == "int8":
                quantise(model)
            onnx.save(model, target)
        except OSError:
            raise
        except Exception as error:  # protobuf and ONNX share no base class
            raise EncoderError(f"{weights}: not a usable ONNX model ({error}).") from error
