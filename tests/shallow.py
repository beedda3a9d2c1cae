"""Real models cut to their first layers, which tune several times as fast."""

from sentence_transformers import CrossEncoder, SentenceTransformer

from querybag.pipeline.embedding.installing import install_model
from querybag.schema.settings import EncoderSettings

LAYERS = 1


def _saved(model, bert, folder, exported=True):
    bert.encoder.layer, bert.config.num_hidden_layers = bert.encoder.layer[:LAYERS], LAYERS
    model.save(str(folder))
    if exported:  # so that no build has to do it again
        (folder / "export").mkdir()
        install_model(EncoderSettings(str(folder), "fp32"), folder / "export")
        (folder / "export/model.onnx").rename(folder / "model.onnx")
    return folder


def encoder(folder, name="sentence-transformers/all-MiniLM-L6-v2", *, exported=True):
    model = SentenceTransformer(name, device="cpu")
    return _saved(model, model[0].auto_model, folder, exported)


def cross_encoder(folder):
    model = CrossEncoder("cross-encoder/ms-marco-MiniLM-L6-v2", device="cpu")
    return _saved(model, model.model.bert, folder)
