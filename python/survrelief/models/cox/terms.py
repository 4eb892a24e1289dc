"""A hazard model whose risk is linear in numbers and in indicators of levels."""

import numpy as np
from sklearn.utils.validation import check_is_fitted

from survrelief.base.saved_state import saved
from survrelief.base.types import Array, Floats, Indices
from survrelief.models.design import (
    expand_levels,
    fill_missing_in_place,
    row_sums,
    sums_by_column,
    term_layout,
)
from survrelief.models.hazards import ProportionalHazardsModel


@saved(None, "coef_names_ means_ coef_")
class LinearTermsModel(ProportionalHazardsModel):
    """Its terms are the numeric columns, and an indicator for each level but the first of a nominal
    one. The strata column has none. A missing value counts as the term's training mean."""

    coef_: Floats
    means_: Floats

    @property
    def feature_importances_(self) -> Floats:
        """One value per column, where ``coef_`` has one per term: the size of a number's
        coefficient, and the largest log hazard ratio between two levels of a nominal column.

        scikit-learn's selectors take it with ``importance_getter="feature_importances_"``.
        """
        check_is_fitted(self)
        source = self._term_columns()
        highest, lowest = np.zeros((2, self.n_features_in_))
        np.maximum.at(highest, source, self.coef_)
        np.minimum.at(lowest, source, self.coef_)
        return highest - lowest

    def _design(self, matrix: Array) -> Floats:
        """Rows x terms, with NaN for missing values."""
        design, source, _ = expand_levels(matrix, self.encoding_.n_levels, 1)
        return design if self.stratum_column_ is None else design[:, source != self.stratum_column_]

    def _term_columns(self) -> Indices:
        """Each term's source column."""
        source, _ = term_layout(self.encoding_.n_levels, 1)
        return source if self.stratum_column_ is None else source[source != self.stratum_column_]

    def _name_terms(self) -> None:
        """Set ``coef_names_``: a column's name, with ``=level`` for an indicator."""
        source, level = term_layout(self.encoding_.n_levels, 1)
        names = self._column_names()[source]
        for k in np.flatnonzero(level >= 0):
            names[k] += f"={self.encoding_.levels[source[k]][level[k]]}"
        self.coef_names_ = names[np.isin(source, self._term_columns())]

    def _risk(self, matrix: Array) -> Floats:
        return row_sums(fill_missing_in_place(self._design(matrix), self.means_), self.coef_)

    def _contributions(self, matrix: Array) -> tuple[Floats, float]:
        parts = np.nan_to_num(self._design(matrix) - self.means_) * self.coef_
        by_column = sums_by_column(parts, self._term_columns(), self.n_features_in_)
        return by_column, float(self.means_ @ self.coef_)
