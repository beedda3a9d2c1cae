"""Load a model's PyTorch weights, and export it to ONNX."""

import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from querybag.encoders.model_files import install
from querybag.encoders.packing import TOKENIZER_FILE, Recipe
from querybag.finetune.fitting import device
from querybag.schema.errors import EncoderError, QuerybagError

# Never a pickle. The plain attention exports to the operators that ONNX Runtime fuses.
LOADING: dict[str, Any] = {"use_safetensors": True, "attn_implementation": "eager", "dtype": torch.float32}


@contextmanager
def quietly(name: object, verb: str) -> Iterator[None]:
    """With no bars or warnings of the libraries' own, and with their failures as ours."""
    from transformers.utils import logging

    bars, level = logging.is_progress_bar_enabled(), logging.get_verbosity()
    logging.disable_progress_bar()
    logging.set_verbosity_error()
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except QuerybagError:
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        hint = " It needs a config.json and safetensors weights." * (verb == "load")
        raise EncoderError(f"{name}: cannot {verb} the model ({cause}).{hint}") from error
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()


def load_encoder(source: Path, recipe: Recipe) -> Any:
    """A `SentenceTransformer` that pools and prefixes as the recipe does."""
    from sentence_transformers import SentenceTransformer

    with quietly(source, "load"):
        model: Any = SentenceTransformer(str(source), device=str(device()), model_kwargs=LOADING).eval()
    for module in model:
        if hasattr(module, "pooling_mode"):
            module.pooling_mode = recipe.pooling.replace("last", "lasttoken")
    model.prompts = {"query": recipe.query_prefix, "document": recipe.document_prefix}
    model.default_prompt_name = None
    return model


def load_cross_encoder(source: Path) -> tuple[Any, Any]:
    """With its tokenizer."""
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    with quietly(source, "load"):
        model = AutoModelForSequenceClassification.from_pretrained(source, **LOADING)
        return model.to(device()).eval(), AutoTokenizer.from_pretrained(source)


def trainable(model: torch.nn.Module) -> list[torch.nn.Parameter]:
    """All but the tokens' table: it is most of the weights, and tuning it would set unseen words apart."""
    for module in model.modules():
        if isinstance(module, torch.nn.Embedding):
            module.requires_grad_(False)
    return [own for own in model.parameters() if own.requires_grad]


def install_encoder(model: Any, recipe: Recipe, folder: Path) -> None:
    """The whole of it, with its pooling and any Dense layer."""

    def run(ids: torch.Tensor) -> tuple[torch.Tensor, ...]:
        found = model({"input_ids": ids, "attention_mask": torch.ones_like(ids)})
        return found["token_embeddings"], found["sentence_embedding"]

    _install(model, model.tokenizer, run, ["input_ids"], ["token_embeddings", "sentence_embedding"], recipe, folder)


def install_cross_encoder(model: Any, tokenizer: Any, recipe: Recipe, folder: Path) -> None:
    inputs = [name for name in ("input_ids", "token_type_ids") if name in tokenizer.model_input_names]

    def run(*given: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return (model(**dict(zip(inputs, given, strict=True))).logits,)

    _install(model, tokenizer, run, inputs, ["logits"], recipe, folder)


Run = Callable[..., tuple[torch.Tensor, ...]]


def _install(
    model: Any, tokenizer: Any, run: Run, inputs: list[str], outputs: list[str], recipe: Recipe, folder: Path
) -> None:
    example = tokenizer(["a red hat"] * 2, return_tensors="pt")
    with exported(model, run, {name: example[name] for name in inputs}, outputs, {0: "texts", 1: "tokens"}) as file:
        tokenizer.backend_tokenizer.save(str(file.with_name(TOKENIZER_FILE)))
        install(file, file.with_name(TOKENIZER_FILE), recipe, folder)


@contextmanager
def exported(
    model: torch.nn.Module, run: Run, example: Mapping[str, torch.Tensor], outputs: list[str], axes: dict[int, str]
) -> Iterator[Path]:
    """A file with what `run` does with the model. The inputs' `axes` may have any length."""

    class Traced(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model, self.forward = model.cpu(), run

    with tempfile.TemporaryDirectory() as scratch:
        with quietly(type(model).__name__, "export"):
            torch.onnx.export(
                Traced().eval(),
                tuple(example.values()),
                file := Path(scratch, "model.onnx"),
                input_names=list(example),
                output_names=outputs,
                dynamic_axes=dict.fromkeys(example, axes),
                opset_version=17,
                dynamo=False,
            )
        yield file
