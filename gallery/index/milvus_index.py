"""The shared index: one Milvus collection. Its filter expressions are made of numbers alone."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

import grpc
import numpy as np
from pymilvus import DataType, MilvusClient, MilvusException

from gallery.index.base import Candidates, Entries, Ids, Selection
from gallery.records import Unavailable, Vectors

MOST_RESULTS = 16384  # Milvus's own limit
UPSERT_ROWS = 4096
PATIENCE = 10.0


def expression(selection: Selection) -> str:
    parts = []
    if selection.sources is not None:
        parts.append(f"source in {json.dumps(selection.sources.tolist())}")
    if selection.times:
        parts += [f"time >= {selection.times[0]:d}", f"time <= {selection.times[1]:d}"]
    return " and ".join(parts)


class MilvusIndex:
    name = "milvus"

    def __init__(self, uri: str, token: str, collection: str, dimensions: int) -> None:
        self.collection, self.needs_loading = collection, False
        with self._calling():
            self.client = MilvusClient(uri, token=token, timeout=PATIENCE, dedicated=True)
            if not self.client.has_collection(collection):
                self._create(dimensions)
        self.needs_loading = True

    @contextmanager
    def _calling(self) -> Iterator[None]:
        try:
            if self.needs_loading:
                self.client.load_collection(self.collection, timeout=PATIENCE)
                self.needs_loading = False
            yield
        except (MilvusException, grpc.RpcError) as error:
            self.needs_loading = True  # a server may come back with its collections released
            raise Unavailable("vector index") from error

    def _create(self, dimensions: int) -> None:
        schema = self.client.create_schema()
        schema.add_field("id", DataType.INT64, is_primary=True)
        schema.add_field("vector", DataType.FLOAT_VECTOR, dim=dimensions)
        schema.add_field("source", DataType.INT64)
        schema.add_field("time", DataType.INT64)
        indexes = self.client.prepare_index_params()
        indexes.add_index("vector", "AUTOINDEX", metric_type="IP")
        # Strong: a search sees what any replica has acknowledged.
        self.client.create_collection(
            self.collection, schema=schema, index_params=indexes, consistency_level="Strong"
        )

    def add(self, entries: Entries) -> None:
        for start in range(0, len(entries.ids), UPSERT_ROWS):
            columns = (
                column.tolist() for column in entries.rows(slice(start, start + UPSERT_ROWS))
            )
            rows = [
                {"id": person, "vector": vector, "source": source, "time": time}
                for person, vector, source, time in zip(*columns, strict=True)
            ]
            with self._calling():
                self.client.upsert(self.collection, rows, timeout=PATIENCE)

    def remove(self, ids: Ids) -> None:
        with self._calling():
            self.client.delete(self.collection, ids=ids.tolist(), timeout=PATIENCE)

    def count(self, selection: Selection) -> int:
        if selection.sources is not None and not len(selection.sources):
            return 0
        with self._calling():
            rows = self.client.query(self.collection, expression(selection), ["count(*)"], PATIENCE)
        return int(rows[0]["count(*)"])

    def search(self, query: Vectors, count: int, selection: Selection) -> Candidates:
        if not (searched := self.count(selection)):
            return Candidates(np.empty(0, np.int64), 0)
        with self._calling():
            (hits,) = self.client.search(
                self.collection,
                [query.tolist()],
                expression(selection),
                min(count, MOST_RESULTS),
                ["id"],
                timeout=PATIENCE,
            )
        return Candidates(np.array([hit["id"] for hit in hits], np.int64), searched)

    def maintain(self) -> None:
        """The server does its own."""

    def close(self) -> None:
        self.client.close()
