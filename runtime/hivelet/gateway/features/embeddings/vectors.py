"""Computes with unit vectors that are stored as float32 bytes.

NumPy is imported on first use, because most gateways never need it.
"""

from collections.abc import Sequence
from typing import Any


def packed(rows: Any) -> list[bytes]:
    """Scales each row to length one, and returns it as float32 bytes.

    Raises `ValueError` unless the rows have the same size, hold only finite numbers, and each have a number other than
    zero.
    """
    import numpy

    matrix = numpy.array(rows, numpy.float64)
    lengths = numpy.linalg.norm(matrix, axis=1, keepdims=True)
    if matrix.ndim != 2 or not (numpy.isfinite(lengths).all() and lengths.all()):
        raise ValueError("a vector is empty, all zeros, or not finite")
    return [row.tobytes() for row in (matrix / lengths).astype("<f4")]


def _matrix(vectors: Sequence[bytes]) -> Any:
    import numpy

    return numpy.frombuffer(b"".join(vectors), "<f4").reshape(len(vectors), -1)


def centroid(vectors: Sequence[bytes]) -> bytes:
    return packed([_matrix(vectors).mean(axis=0)])[0]


def cosines(vector: bytes, others: Sequence[bytes]) -> list[float]:
    return list((_matrix(others) @ _matrix([vector])[0]).tolist()) if others else []
