"""What speaks for each category of a query. `categories.DEFAULT_WEIGHTS` follows the order of these sources."""

import numpy as np

from querybag.intent.forecast import Forecast
from querybag.intent.mentions import Mention
from querybag.intent.softmax import softmax
from querybag.intent.taxonomy import Taxonomy
from querybag.understanding.interpreter import Meaning
from querybag.understanding.memory import Memory

BRIDGE_TEMPERATURE = 0.05
FLATTENING = 0.4  # the power on the neighbours' weights that lets the further ones speak
NEAR_COSINE = 0.4  # a query with no document this near may be about something else


def category_sources(
    meaning: Meaning, forecast: Forecast, mentions: list[Mention], memory: Memory, taxonomy: Taxonomy
) -> np.ndarray:
    """A row of shares of all values for each source. The first four are votes, whose mean is a source too."""
    labels, bridge, (near, weights) = forecast.documents.labels, memory.bridge, meaning.prediction.by_wording
    flattened, named = weights**FLATTENING, np.array([mention.name.value for mention in mentions], np.int64)
    coverage = max(float(weights.sum()), bridge.trust)  # a few bags cover few topics
    by_bridge = softmax(forecast.vectors @ meaning.bridged / BRIDGE_TEMPERATURE) * bridge.trust
    return np.array(
        [
            labels.total(forecast.rows, forecast.broad_shares),
            memory.labels.total(near, weights),
            memory.labels.total(near, flattened * weights.sum() / (flattened.sum() + 1e-9)),
            memory.labels.total(*meaning.prediction.by_topic) * coverage,
            labels.total(forecast.rows, by_bridge),
            bridge.categories(meaning.base, labels.width),
            taxonomy.homes.total(named, np.full(len(named), 1 / max(len(named), 1))),
        ]
    )


def category_doubts(meaning: Meaning, forecast: Forecast, sense: float) -> tuple[float, float, float]:
    """What speaks for no category: gibberish, no document near, and unknown words."""
    nearest = float((forecast.vectors @ meaning.base).max())
    return 1 - sense, max(NEAR_COSINE - nearest, 0), 0 if meaning.wording.changes else 1 - meaning.familiarity
