"""What a saved model needs of new patients, and whether theirs looks like what it was trained
on."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from survrelief._types import Array, Floats
from survrelief.data.cohort import Cohort
from survrelief.data.options import Scale
from survrelief.errors import DataError, listing
from survrelief.estimators.gene_space import GeneScaling
from survrelief.saved_state import saved

_FEWEST_FOR_SPREAD, _FEWEST_TO_STANDARDIZE = 10, 20


@saved(
    "inputs",
    "clinical levels quantiles genes scaling scale n_genes_in_file missing_values gene_patterns",
)
@dataclass(frozen=True)
class Inputs:
    clinical: list[str]
    levels: dict[str, list[str]]
    """Of the nominal clinical columns."""
    quantiles: dict[str, Floats]
    """The least value, the first quartile, the median and the greatest value of each numeric
    one."""
    genes: Array
    scaling: GeneScaling
    scale: Scale
    n_genes_in_file: int
    missing_values: list[str]
    gene_patterns: list[str]
    """What named the genes, if they came in one table with the clinical columns."""

    @classmethod
    def of(cls, cohort: Cohort, names: set[str]) -> Self:
        clinical = cohort.clinical.loc[:, cohort.clinical.columns.isin(names)]
        is_used = pd.Index(cohort.gene_names).isin(names)
        return cls(
            list(clinical.columns),
            {
                name: list(column.cat.categories)
                for name, column in clinical.select_dtypes("category").items()
            },
            {
                name: column.quantile([0, 0.25, 0.5, 1]).to_numpy()
                for name, column in clinical.select_dtypes("number").items()
            },
            cohort.gene_names[is_used],
            GeneScaling.fit(cohort.genes[:, is_used]),
            cohort.scale,
            cohort.n_genes_in_file,
            cohort.options.missing_values,
            [] if cohort.options.expression_file else cohort.options.genes,
        )

    def select(self, table: Any) -> pd.DataFrame:
        """The needed columns of a DataFrame, checked, in the model's order and types."""
        if not isinstance(table, pd.DataFrame):
            raise DataError("A study's model matches columns by name, so it takes a DataFrame.")
        if absent := pd.Index([*self.clinical, *self.genes]).difference(table.columns).tolist():
            raise DataError(
                f"The model needs {listing(absent, 20)}, which the table does not have."
            )
        clinical = table[self.clinical].astype(dict.fromkeys(self.quantiles, float))
        genes = table[self.genes].astype(np.float32)
        self._check_units(clinical)
        self._check_scale(genes.to_numpy())
        return pd.concat([clinical, genes], axis="columns")

    def standardized(self, genes: Array) -> Array:
        """Each gene moved from this cohort's mean and spread to the training cohort's."""
        if len(genes) < _FEWEST_TO_STANDARDIZE:
            raise DataError(
                f"--standardize needs at least {_FEWEST_TO_STANDARDIZE} patients, not {len(genes)}."
            )
        own = GeneScaling.fit(genes)
        return (
            (genes - own.means) / own.scales * np.nan_to_num(self.scaling.scales, posinf=0)
            + self.scaling.means
        ).astype(np.float32)

    def _check_scale(self, genes: Array) -> None:
        is_usable = np.isfinite(self.scaling.scales) & np.isfinite(genes).any(axis=0)
        if not is_usable.any():
            if np.isfinite(self.scaling.scales).any():
                raise DataError(
                    f"Every gene that the model needs is empty, such as {listing(self.genes, 3)}."
                )
            return
        own = GeneScaling.fit(np.where(np.isinf(genes), np.nan, genes)[:, is_usable])
        means, scales = self.scaling.means[is_usable], self.scaling.scales[is_usable]
        shifts = np.abs(own.means - means) / scales
        # In a short signature, one gene on another scale is enough to ruin a prediction.
        shift = np.median(shifts) if len(shifts) > 50 else max(np.median(shifts), shifts.max() / 5)
        spread = np.median(np.nan_to_num(own.scales, posinf=0) / scales)
        is_cohort = len(np.unique(genes[:100, :20], axis=0)) >= _FEWEST_FOR_SPREAD
        # One patient's few genes can lie far out with nothing wrong.
        limit = 2.5 if is_cohort else 4 + 8 / is_usable.sum()
        if shift > limit or (is_cohort and not 1 / 3 < spread < 3):
            raise DataError(
                "These genes are on a different scale from the model's. Their typical mean is"
                f" {np.median(own.means):.3g}, against {np.median(means):.3g} in training"
                + (f", and their spread is {spread:.2g} times as large. " if is_cohort else ". ")
                + f"The farthest is {self.genes[is_usable][shifts.argmax()]!r}, by"
                f" {shifts.max():.3g} standard deviations. "
                + "Prepare them as the training data were. For raw counts, add --expression-scale"
                " counts. For another platform or normalisation, add --standardize, which gives"
                " each gene its training mean and spread."
            )

    def _check_units(self, clinical: pd.DataFrame) -> None:
        for name, (low, quartile, median, high) in self.quantiles.items():
            known = clinical[name].dropna()
            if known.empty or not (median > 0 and low >= 0 and (own := known.median()) > 0):
                continue
            is_cohort = len(known) >= _FEWEST_FOR_SPREAD and quartile > 0
            if (is_cohort and not 1 / 5 < own / median < 5) or own > 10 * high or own < low / 10:
                raise DataError(
                    f"Column {name!r} has a median of {own:.4g}, against {median:.4g} in training"
                    f" (from {low:.4g} to {high:.4g}). Convert it to the training data's unit."
                )
