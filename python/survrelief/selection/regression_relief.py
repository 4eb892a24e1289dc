"""Relief for a continuous outcome."""

from typing import Any, Self

from survrelief import _core
from survrelief.base.saved_state import saved
from survrelief.base.threads import thread_count
from survrelief.base.types import Table
from survrelief.models.parameters import whole_number
from survrelief.selection.relief import ReliefF, numeric_response, target_rows


@saved("rrelieff")
class RReliefF(ReliefF):
    """Regression ReliefF (Robnik-Sikonja and Kononenko 2003), with equal weights on neighbours.

    With differences read as probabilities, a column's weight is P(it differs | ``y`` differs) less
    P(it differs | ``y`` does not), among each row's nearest rows. Parameters are as in `ReliefF`.
    """

    def fit(self, X: Table, y: Any) -> Self:
        matrix = self._training_matrix(X)
        self.feature_importances_ = _core.regression_relieff(
            matrix,
            self.encoding_.is_nominal,
            numeric_response(y, len(matrix)),
            target_rows(len(matrix), self.n_samples, self.random_state),
            whole_number(self.n_neighbors, "n_neighbors", 1),
            thread_count(self.n_jobs),
        )
        return self
