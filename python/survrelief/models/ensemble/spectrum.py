"""What a marginal likelihood needs of a positive semi-definite matrix's eigenvalues. A large
matrix is never decomposed."""

import numpy as np
from scipy import linalg

from survrelief.base.types import Array, Floats

_LARGEST_DECOMPOSED = 100
"""Up to this size, finding all eigenvalues costs no more than approximating them."""
_LANCZOS_STEPS = 24
"""The quadrature is exact for polynomials of degree below twice this."""
_EXHAUSTED = 1e-5
"""A new direction this small beside its source is rounding error in single precision."""
_N_LEADING = 48
"""The eigenvalues of a large matrix that are estimated one by one."""
_LEAST_REMAINDER = 1e-12
"""Keeps the sum of the others positive if the leading ones are all there is."""


def spectral_weights(matrix: Array, vector: Array) -> tuple[Floats, Floats]:
    """Values and weights for which v' f(A) v is about sum(weights * f(values)), for any smooth f.

    This is Gauss quadrature by Lanczos's method (Golub and Meurant 2010, Matrices, Moments and
    Quadrature with Applications): A is projected on an orthonormal basis of v, Av, AAv, ...
    """
    size = float(np.linalg.norm(vector))
    if size == 0:
        return np.zeros(1), np.zeros(1)
    basis = np.zeros((min(_LANCZOS_STEPS, len(vector)), len(vector)), matrix.dtype)
    images = np.zeros_like(basis)
    direction = vector
    for k in range(len(basis)):
        basis[k] = direction / np.linalg.norm(direction)
        images[k] = direction = matrix @ basis[k]
        for _ in range(2):  # In single precision, one pass leaves it short of orthogonal.
            direction = direction - (basis @ direction) @ basis
        if np.linalg.norm(direction) <= _EXHAUSTED * np.linalg.norm(images[k]):
            break
    values, vectors = np.linalg.eigh((basis @ images.T).astype(float))
    return np.maximum(values, 0), (size * vectors[0]) ** 2


def eigenvalue_counts(matrix: Array) -> tuple[Floats, Floats]:
    """Values and counts for which the trace of f(A) is about sum(counts * f(values)).

    The leading eigenvalues count once each, and come from subspace iteration on random directions
    (Halko, Martinsson and Tropp 2011, SIAM Review 53:217). One value stands for all the others,
    with a count that matches their sum and their sum of squares.
    """
    if len(matrix) <= _LARGEST_DECOMPOSED:
        return np.maximum(np.linalg.eigvalsh(matrix.astype(float)), 0), np.ones(len(matrix))
    basis = np.random.default_rng(0).standard_normal((len(matrix), _N_LEADING), np.float32)
    for _ in range(2):
        basis = linalg.qr(matrix @ basis, mode="economic", check_finite=False)[0]
    leading = np.maximum(np.linalg.eigvalsh((basis.T @ (matrix @ basis)).astype(float)), 0)
    total = max(np.trace(matrix, dtype=float) - leading.sum(), _LEAST_REMAINDER)
    squares = np.einsum("ij,ij->i", matrix, matrix).sum(dtype=float) - leading @ leading
    typical = max(squares / total, total / len(matrix))
    return np.append(leading, typical), np.append(np.ones(_N_LEADING), total / typical)
