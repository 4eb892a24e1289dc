"""What a marginal likelihood needs of a positive semi-definite matrix's eigenvalues. A large
matrix is never decomposed."""

import numpy as np
from scipy import linalg

from survrelief.base.types import Array, Floats

_LARGEST_DECOMPOSED = 100
_LANCZOS_STEPS = 24
_N_LEADING = 48


def spectral_weights(matrix: Array, vector: Array) -> tuple[Floats, Floats]:
    """Values and weights for which v' f(A) v is sum(weights * f(values)), by Lanczos's method."""
    size = float(np.linalg.norm(vector))
    if size == 0:
        return np.zeros(1), np.zeros(1)
    basis = np.zeros((min(_LANCZOS_STEPS, len(vector)), len(vector)), matrix.dtype)
    images = np.zeros_like(basis)
    rest = vector
    for k in range(len(basis)):
        basis[k] = rest / np.linalg.norm(rest)
        images[k] = rest = matrix @ basis[k]
        for _ in range(2):  # Once leaves too much behind in single precision.
            rest = rest - (basis @ rest) @ basis
        if np.linalg.norm(rest) <= 1e-5 * np.linalg.norm(images[k]):
            break
    values, vectors = np.linalg.eigh((basis @ images.T).astype(float))
    return np.maximum(values, 0), (size * vectors[0]) ** 2


def eigenvalue_counts(matrix: Array) -> tuple[Floats, Floats]:
    """Values and counts for which the trace of f(A) is about sum(counts * f(values)).

    The leading eigenvalues count once each. One value stands for the rest, with their sum and their
    sum of squares.
    """
    if len(matrix) <= _LARGEST_DECOMPOSED:
        return np.maximum(np.linalg.eigvalsh(matrix.astype(float)), 0), np.ones(len(matrix))
    probe = np.random.default_rng(0).standard_normal((len(matrix), _N_LEADING), np.float32)
    basis = probe
    for _ in range(2):
        basis = linalg.qr(matrix @ basis, mode="economic", check_finite=False)[0]
    leading = np.maximum(np.linalg.eigvalsh((basis.T @ (matrix @ basis)).astype(float)), 0)
    total = max(np.trace(matrix, dtype=float) - leading.sum(), 1e-12)
    squares = np.einsum("ij,ij->i", matrix, matrix).sum(dtype=float) - leading @ leading
    typical = max(squares / total, total / len(matrix))
    return np.append(leading, typical), np.append(np.ones(_N_LEADING), total / typical)
