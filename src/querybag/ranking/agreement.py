"""Relevant documents are alike. So a new one gains from the leaders, and from the feedback of its like."""

import numpy as np

from querybag.store.compiled import compiled
from querybag.store.vectors import products


@compiled
def agreement(
    vectors: np.ndarray, window: int, leaders: np.ndarray, say: np.ndarray, feedback: np.ndarray
) -> np.ndarray:
    """A row for each of `columns.AGREEMENT`. `feedback` has a row over the window for each kind that is spread."""
    count, width = vectors.shape
    mean, contrast = np.zeros(width, np.float32), np.empty((count, width), np.float32)
    for row in range(window):
        for column in range(width):
            mean[column] += vectors[row, column] * np.float32(1 / window)
    for row in range(count):
        square = np.float32(1e-9)
        for column in range(width):
            square += (vectors[row, column] - mean[column]) ** 2
        scale = np.float32(1) / np.sqrt(square)
        for column in range(width):
            contrast[row, column] = (vectors[row, column] - mean[column]) * scale
    led, square = np.zeros(width, np.float32), np.float32(1e-24)
    for place, leader in enumerate(leaders):
        for column in range(width):
            led[column] += say[place] * vectors[leader, column]
    for value in led:
        square += value * value
    likeness, found = products(contrast, contrast[:window], True), np.zeros((2 + len(feedback), count), np.float32)
    for row in range(count):
        near, total, own = np.float32(0), np.float32(0), likeness[row]
        for column in range(width):
            near += vectors[row, column] * led[column]
        found[0, row] = near / np.sqrt(square)
        for place, leader in enumerate(leaders):
            found[1, row] += say[place] * own[leader]
        for other in range(window):
            own[other] = max(own[other], np.float32(0)) ** 3
            total += own[other]
        for kind in range(len(feedback)):
            spread = np.float32(0)
            for other in range(window):
                spread += own[other] * feedback[kind, other]
            found[2 + kind, row] = spread / max(total, np.float32(1e-6))
    return found
