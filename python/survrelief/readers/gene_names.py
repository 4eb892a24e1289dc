"""When two names are one gene: its usual spellings, and a map between platforms."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from survrelief.base.errors import DataError, listing
from survrelief.base.options import InMemory
from survrelief.base.types import Array, Indices
from survrelief.readers.cells import is_missing_word, tidy
from survrelief.readers.expression import GENE_NAME, Matrix
from survrelief.readers.formats.sheets import open_sheet
from survrelief.readers.formats.sources import frame_of
from survrelief.readers.formats.text import text_lines
from survrelief.readers.options import Source
from survrelief.readers.plan import Plan

_VERSION = re.compile(r"(?<![a-z])(ens[a-z]*\d{6,}|[nx][mrp]_\d{6,})\.\d+(?=$|\||\s)")
"""Of an Ensembl or RefSeq id. In any other name the ending counts: AL627309.1 and AL627309.5 are
two genes of one clone."""
_DECORATION = re.compile(
    r"^x(?=\d)"  # R's prefix for a name that starts with a digit.
    r"|(?<=^\d)\.0$|(?<=\d\d)\.0$"  # A number that went through floats.
    r"|(?<=[^?])\|.*| \((gene|\d+)\)$"  # TP53|7157, TP53 (7157).
)
_GENE_NUMBER = re.compile(r"(?:\|| \()(\d+)\)?$")
_ACCESSION = r"\d{4}|^\d+$"
"""Probes and database ids are mostly digits, and few symbols are."""


def spelling_keys(names: Iterable[str]) -> pd.Index:
    """``HLA-A``, ``hla.a`` and ``HLA-A|3105`` have one key."""
    bare = (_DECORATION.sub("", _VERSION.sub(r"\1", name.casefold())) for name in names)
    return pd.Index([re.sub(r"[\W_]", ".", name) for name in bare], dtype=object)


def _have_other_numbers(name: str, other_name: str) -> bool:
    """``ABC|12`` and ``ABC (34)`` share a symbol, but are different genes."""
    return len({*_GENE_NUMBER.findall(name), *_GENE_NUMBER.findall(other_name)}) > 1


def gene_positions(wanted: Collection[str], held: Collection[str]) -> Indices:
    """By exact name, or else by the only spelling of it that no other wanted name has exactly; -1
    if absent."""
    names = pd.Index(held, dtype=object)
    is_alone = ~names.duplicated()
    places = np.append(np.flatnonzero(is_alone), -1)[names[is_alone].get_indexer(list(wanted))]
    if len(absent := np.flatnonzero(places < 0)):
        free = np.setdiff1d(np.arange(len(names)), places)
        keys = spelling_keys(names[free])
        is_alone = ~keys.duplicated(keep=False)
        sought_names = np.array(list(wanted), dtype=object)[absent]
        sought = spelling_keys(sought_names)
        found = np.append(free[is_alone], -1)[keys[is_alone].get_indexer(sought)]
        for k in np.flatnonzero(found >= 0):
            if _have_other_numbers(sought_names[k], names[found[k]]):
                found[k] = -1
        places[absent] = np.where(sought.duplicated(keep=False), -1, found)
    return places


def renamed_genes(matrix: Matrix, plan: Plan, wanted: Collection[str]) -> Matrix:
    """After ``--rename`` and ``--gene-map``. A name that the map lacks stays as it is."""
    options = plan.options
    renames = {old: new for new, _, old in (pair.partition("=") for pair in options.rename)}
    if renames:
        matrix = replace(
            matrix, genes=np.array([renames.get(n, n) for n in matrix.genes], dtype=object)
        )
    if not options.gene_map or not len(matrix.genes):
        return matrix
    keys = spelling_keys(matrix.genes)
    pairs = _map_pairs(options.gene_map, keys, matrix, plan, wanted)
    entries = pd.DataFrame({"key": keys, "own": matrix.genes, "place": np.arange(len(keys))})
    entries = entries.merge(pairs, "left", on="key")
    if wanted:  # A name that the model knows needs no map.
        entries.loc[spelling_keys(entries["own"]).isin(spelling_keys(wanted)), "name"] = np.nan
    n_mapped = entries.dropna().query("name != own")["place"].nunique()
    entries = entries.assign(name=entries["name"].where(entries["name"].notna(), entries["own"]))
    entries = entries.drop_duplicates(["place", "name"])
    plan.decide("expression", "genes renamed", f"{n_mapped:,} of {len(keys):,}", "gene_map")
    values = matrix.values if len(entries) == len(keys) else matrix.values[:, entries["place"]]
    return replace(
        matrix, genes=entries["name"].to_numpy(dtype=object), values=values, gene_numbers=None
    )


def _map_pairs(
    path: Source, keys: pd.Index, matrix: Matrix, plan: Plan, wanted: Collection[str]
) -> pd.DataFrame:
    """From the map's column that names the matrix's genes, to the one that names the model's; or
    else to its symbols."""
    sheet = open_sheet(path, "further", Plan(plan.options))
    cells = pd.concat(
        [pd.DataFrame([sheet.header], dtype=object), sheet.text()]
    )  # It may have no header.
    # GEO parts several genes of one probe by slashes. The first is the best match.
    cells = cells.map(lambda cell: cell.partition("///")[0].strip()[:60])
    column_keys = {j: spelling_keys(column) for j, column in cells.items()}
    matches = pd.Series({j: keys.isin(own).sum() for j, own in column_keys.items()})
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


def gene_set_lines(given: Source) -> list[str]:
    """Those of a GMT file. A DataFrame has a row for each gene of a set: the set, then the gene."""
    if not isinstance(given, InMemory):
        return list(filter(str.strip, text_lines(given)))
    frame = frame_of(given).map(tidy)
    if frame.shape[1] != 2:
        raise DataError(f"Give {given} two columns: the name of a set, and one of its genes.")
    members = frame.iloc[:, 1].groupby(frame.iloc[:, 0].to_numpy(), sort=False)
    return ["\t".join([name, "", *genes]) for name, genes in members]


def read_gene_sets(path: Source, genes: Array) -> dict[str, tuple[Indices, int]]:
    """From a GMT file: each set's places among the genes, and how many it lists."""
    place_of: dict[str, list[int]] = {}
    for place, key in enumerate(spelling_keys(genes)):
        place_of.setdefault(key, []).append(place)
    sets = {}
    for line in gene_set_lines(path):
        name, *cells = map(tidy, line.split("\t"))
        if name in sets:
            raise DataError(f"{path} (from --gene-sets) has two sets named {name!r}.")
        listed = set(spelling_keys(filter(None, cells[1:])))
        places = sorted(place for key in listed for place in place_of.get(key, []))
        sets[name] = np.array(places, dtype=np.intp), len(listed)
    if not any(len(places) for places, _ in sets.values()):
        raise DataError(
            f"No set in {path} (from --gene-sets) has any of the genes, such as"
            f" {listing(genes, 3)}. Each line needs a name, a description and its genes, apart by"
            f" tabs. For other identifiers, add --gene-map."
        )
    return sets
