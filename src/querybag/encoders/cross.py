"""A cross-encoder: it reads a query and a document together, and says how well they go."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from querybag.encoders.packing import Transformer

if TYPE_CHECKING:
    from tokenizers import Tokenizer

PAIR_TOKENS = 128  # the start of a long text says most of what it is about, and the cost grows with the length


class CrossEncoder(Transformer):
    def scores(self, query: str, texts: Sequence[str]) -> np.ndarray:
        """Logits. Pairs of one length make a batch, so a score does not depend on the other texts."""
        pairs = [self._pairing.encode(query, text[: 16 * PAIR_TOKENS]) for text in texts]
        by_length, scores = defaultdict(list), np.empty(len(texts), np.float32)
        for place, pair in enumerate(pairs):
            by_length[len(pair)].append(place)
        for places in by_length.values():
            logits = self._session.run([pairs[n].ids for n in places], [pairs[n].type_ids for n in places])
            scores[places] = logits[:, -1] - logits[:, :-1].sum(axis=1)  # of two classes, the second is "relevant"
        return scores

    @cached_property
    def _pairing(self) -> Tokenizer:
        self._tokenizer.enable_truncation(min(self.recipe.max_tokens, PAIR_TOKENS))
        return self._tokenizer
