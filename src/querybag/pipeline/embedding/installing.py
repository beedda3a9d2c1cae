"""Put a named model into a folder: its own ONNX export, or else one that is made here."""

from pathlib import Path

from querybag.encoders.model_files import export_in, install, is_cross_encoder, recipe_of, source_folder
from querybag.encoders.packing import TOKENIZER_FILE
from querybag.schema.errors import ConfigError, EncoderError
from querybag.schema.settings import EncoderSettings


def install_encoder(settings: EncoderSettings, folder: Path) -> None:
    if is_cross_encoder(source := source_folder(settings.name)):
        raise EncoderError(f"{settings.name}: a cross-encoder makes no vectors. Name it as a reranker instead.")
    _install(source, settings, folder)


def install_model(settings: EncoderSettings, folder: Path) -> None:
    """A sentence encoder or a cross-encoder."""
    _install(source_folder(settings.name), settings, folder)


def _install(source: Path, settings: EncoderSettings, folder: Path) -> None:
    recipe = recipe_of(source, settings)
    if weights := export_in(source):
        install(weights, source / TOKENIZER_FILE, recipe, folder)
        return
    try:
        from querybag.finetune import models
    except ConfigError as error:
        raise EncoderError(f"{settings.name}: it has no whole ONNX export, so one has to be made. {error}") from error
    source = source_folder(settings.name, trainable=True)
    if is_cross_encoder(source):
        models.install_cross_encoder(*models.load_cross_encoder(source), recipe, folder)
    else:
        models.install_encoder(models.load_encoder(source, recipe), recipe, folder)
