"""A hazard model whose risk is linear in numbers and in indicators of levels."""

import numpy as np
from sklearn.utils.validation import check_is_fitted

from survrelief.base.saved_state import saved
from survrelief.base.types import Array, Floats, Indices
from survrelief.models.curves import row_sums
from survrelief.models.design import expand_levels, fill_missing_in_place, sums_by_column
from survrelief.models.hazards import ProportionalHazardsModel


@saved(None, "coef_names_ means_ coef_")
class LinearTermsModel(ProportionalHazardsModel):
    coef_: Floats
    means_: Floats

    @property
    def feature_importances_(self) -> Floats:
        """One value per column, where ``coef_`` has one per term: the size of a number's
        coefficient, and the largest log hazard ratio between two levels of a nominal column.

        scikit-learn's selectors take it with ``importance_getter="feature_importances_"``.
        """
        check_is_fitted(self)
        source = self._terms(np.zeros((1, self.n_features_in_)))[1]
        highest, lowest = np.zeros((2, self.n_features_in_))
        np.maximum.at(highest, source, self.coef_)
        np.minimum.at(lowest, source, self.coef_)
        return highest - lowest

    def _terms(self, matrix: Array) -> tuple[Floats, Indices, Indices]:
        """As `expand_levels` gives them, without the strata."""
        design, source, level = expand_levels(matrix, self.encoding_.n_levels, 1)
        if self.stratum_column_ is None:
            return design, source, level
        is_term = source != self.stratum_column_
        return design[:, is_term], source[is_term], level[is_term]

    def _name_terms(self, source: Indices, level: Indices) -> None:
        self.coef_names_ = self._column_names()[source]
        for k in np.flatnonzero(level >= 0):
            self.coef_names_[k] += f"={self.encoding_.levels[source[k]][level[k]]}"

    def _risk(self, matrix: Array) -> Floats:
        return row_sums(fill_missing_in_place(self._terms(matrix)[0], self.means_), self.coef_)

    def _contributions(self, matrix: Array) -> tuple[Floats, float]:
        design, source, _ = self._terms(matrix)
        parts = np.nan_to_num(design - self.means_) * self.coef_
        return sums_by_column(parts, source, self.n_features_in_), float(self.means_ @ self.coef_)
