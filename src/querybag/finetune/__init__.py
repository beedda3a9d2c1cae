"""All that takes PyTorch: tuning encoders and towers, and exporting them so that serving does not."""

from importlib.util import find_spec

from querybag.schema.errors import needing

with needing("finetune"):  # they take seconds to import, and not every part needs both
    if not (find_spec("torch") and find_spec("sentence_transformers")):
        raise ImportError("PyTorch or sentence-transformers is not installed")
