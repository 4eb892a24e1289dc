"""``--rename`` and ``--gene-map``: a matrix's genes under other names."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from survrelief.base.errors import DataError, listing
from survrelief.readers.cells import is_missing_word
from survrelief.readers.expression import GENE_NAME, Matrix
from survrelief.readers.formats.sheets import open_sheet
from survrelief.readers.gene_names import spelling_keys
from survrelief.readers.options import Source
from survrelief.readers.plan import Plan

_ACCESSION = r"\d{4}|^\d+$"
"""Probes and database ids are mostly digits, and few symbols are."""
_LONGEST_NAME = 60
"""Longer cells of a platform file are descriptions or sequences, and slow to match."""


def renamed_genes(matrix: Matrix, plan: Plan, wanted: Collection[str]) -> Matrix:
    """The matrix after ``--rename`` and ``--gene-map``. A name that the map lacks stays as it is,
    and one with several new names is repeated. ``wanted`` are a model's genes, if there is one.
    """
    options = plan.options
    renames = {old: new for new, old in options.renamed_columns}
    if renames:
        matrix = replace(
            matrix, genes=np.array([renames.get(n, n) for n in matrix.genes], dtype=object)
        )
    if not options.gene_map or not len(matrix.genes):
        return matrix
    keys = spelling_keys(matrix.genes)
    pairs = _map_pairs(options.gene_map, keys, matrix, plan, wanted)
    entries = pd.DataFrame({"key": keys, "original": matrix.genes, "place": np.arange(len(keys))})
    entries = entries.merge(pairs, "left", on="key")
    if wanted:  # A name that the model knows needs no map.
        entries.loc[spelling_keys(entries["original"]).isin(spelling_keys(wanted)), "name"] = np.nan
    n_mapped = entries.dropna().query("name != original")["place"].nunique()
    entries = entries.assign(
        name=entries["name"].where(entries["name"].notna(), entries["original"])
    )
    entries = entries.drop_duplicates(["place", "name"])
    plan.decide("expression", "genes renamed", f"{n_mapped:,} of {len(keys):,}", "gene_map")
    values = matrix.values if len(entries) == len(keys) else matrix.values[:, entries["place"]]
    return replace(
        matrix, genes=entries["name"].to_numpy(dtype=object), values=values, gene_numbers=None
    )


def _map_pairs(
    path: Source, keys: pd.Index, matrix: Matrix, plan: Plan, wanted: Collection[str]
) -> pd.DataFrame:
    """The map as a table of ``key`` and ``name``.

    The keys come from the column that names most of the matrix's genes. The names come from the one
    that names most of the model's, or else from the gene symbols.
    """
    sheet = open_sheet(path, "further", Plan(plan.options))
    # GEO parts several genes of one probe by slashes. The first is the best match.
    cells = sheet.text_with_header().map(
        lambda cell: cell.partition("///")[0].strip()[:_LONGEST_NAME]
    )
    column_keys = {j: spelling_keys(column) for j, column in cells.items()}
    matches = pd.Series({j: keys.isin(names).sum() for j, names in column_keys.items()})
    if cells.shape[1] < 2 or not matches.any():
        raise DataError(
            f"No column of {path} (from --gene-map) names the genes of {matrix.name}, such as"
            f" {listing(matrix.genes, 3)}. It needs one that does, and one of their new names."
        )
    source = matches.idxmax()
    symbols = [j for j, name in enumerate(sheet.header) if GENE_NAME.fullmatch(name)]
    others = matches.index.drop(source)
    if wanted:
        sought = spelling_keys(wanted)
        target = max(others, key=lambda j: sought.isin(column_keys[j]).sum())
    elif source in symbols and not others.isin(symbols).any() and source > 0:
        # They are symbols already, but for any that the first column still names.
        source, target = (0 if matches[0] else source), source
    elif len(others) == 1 or symbols:
        target = next(j for j in (*symbols, *others) if j != source)
        if target < source and not _runs_leftwards(cells, source, target, symbols):
            # The genes have their new names already, but for any that the left column holds.
            source, target = (target if matches[target] else source), source
    else:
        raise DataError(
            f"{path} (from --gene-map) has no column of gene symbols among"
            f" {listing(sheet.header, 20)}. Give two columns."
        )
    pairs = pd.DataFrame({"key": column_keys[source], "name": cells[target].to_numpy()})
    is_named = ~pairs["name"].map(lambda name: is_missing_word(name) or name == "---")
    if not (is_named & pairs["key"].isin(keys)).any():
        raise DataError(f"{path} (from --gene-map) has no new name for any gene of {matrix.name}.")
    return pairs[is_named].drop_duplicates()


def _runs_leftwards(cells: pd.DataFrame, right: int, left: int, symbols: list[int]) -> bool:
    """A map runs from left to right, unless the symbols are on its left: by its values, or where
    those are alike, by its header."""
    left_has_ids, right_has_ids = (
        cells[j].str.contains(_ACCESSION).sum() > cells[j].ne("").sum() / 2 for j in (left, right)
    )
    if left_has_ids != right_has_ids:
        return bool(right_has_ids)
    return left in symbols and right not in symbols
