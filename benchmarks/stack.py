"""The usual stack: sentence-transformers, bm25s and FAISS HNSW, fused by rank. It can be saved, and served."""

import os
from pathlib import Path

import bm25s
import faiss
import numpy as np
from fastapi import FastAPI
from pydantic import BaseModel
from sentence_transformers import SentenceTransformer

from benchmarks import peers

FOLDER_VARIABLE = "USUAL_STACK"


class Stack:
    def __init__(self, folder: Path) -> None:
        self.model = SentenceTransformer(peers.ENCODER, device="cpu")
        self._graph, self._words = faiss.read_index(str(folder / "graph")), bm25s.BM25.load(folder / "words")

    @staticmethod
    def save(folder: Path, titles: list[str], vectors: np.ndarray) -> None:
        graph, words = faiss.IndexHNSWFlat(vectors.shape[1], 32, faiss.METRIC_INNER_PRODUCT), bm25s.BM25()
        graph.add(vectors)
        words.index(peers.tokenize(titles), show_progress=False)
        words.save(folder / "words")
        faiss.write_index(graph, str(folder / "graph"))

    def search_many(self, queries: list[str]) -> list[list[int]]:
        _, near = self._graph.search(self.model.encode(queries, normalize_embeddings=True), peers.DEPTH)
        found, _ = self._words.retrieve(peers.tokenize(queries), k=peers.DEPTH, show_progress=False)
        return [peers.fuse(*rankings)[:10] for rankings in zip(near.tolist(), found.tolist(), strict=True)]

    def search(self, query: str) -> list[int]:
        return self.search_many([query])[0]


class Search(BaseModel):
    query: str


def service() -> FastAPI:
    stack, app = Stack(Path(os.environ[FOLDER_VARIABLE])), FastAPI()
    app.get("/health")(lambda: "ok")

    @app.post("/search")
    async def search(body: Search) -> list[int]:  # on the event loop, which is faster for it than in threads
        return stack.search(body.query)

    return app
