"""A model on ONNX Runtime: token ids or pixels in, states out."""

import numpy as np
import onnxruntime

CPU = "CPUExecutionProvider"


class Session:
    def __init__(self, model: str | bytes, provider: str = CPU) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # batches are spread over threads instead
        options.log_severity_level = 4
        options.enable_mem_pattern = False  # it is planned for each shape, and DirectML refuses it
        self._session = onnxruntime.InferenceSession(model, options, list(dict.fromkeys([provider, CPU])))
        self.on_gpu = self._session.get_providers()[0] != CPU  # one that cannot start falls back by itself
        self._inputs = {own.name: np.int32 if "int32" in own.type else np.int64 for own in self._session.get_inputs()}
        outputs = {output.name: len(output.shape) for output in self._session.get_outputs()}
        self._whole = "sentence_embedding" if "sentence_embedding" in outputs else next(iter(outputs))
        self._by_token = next((name for name, rank in outputs.items() if rank == 3), self._whole)

    def run(
        self, texts: list[list[int]], types: list[list[int]] | None = None, *, by_token: bool = False
    ) -> np.ndarray:
        """Of texts of one length: a state for each token, or for each text if the model pools them itself."""
        ids = np.array(texts)
        known = {"input_ids": ids, "attention_mask": 1, "position_ids": np.arange(ids.shape[1])}
        known["token_type_ids"] = types or 0
        feeds = {name: np.full(ids.shape, known.get(name, 0), kind) for name, kind in self._inputs.items()}
        return self._session.run([self._by_token if by_token else self._whole], feeds)[0].astype(np.float32, copy=False)

    @property
    def shape(self) -> list[int]:
        """Of its first input."""
        return self._session.get_inputs()[0].shape

    def look_at(self, pixels: np.ndarray) -> list[np.ndarray]:
        return self._session.run(None, {next(iter(self._inputs)): pixels})
