"""When two names are one gene: its common spellings; and the gene sets that name it."""

import re
from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from survrelief.base.errors import DataError, listing
from survrelief.base.options import InMemory
from survrelief.base.types import Array, Indices
from survrelief.readers.cells import tidy
from survrelief.readers.formats.sources import frame_of
from survrelief.readers.formats.text import text_lines
from survrelief.readers.options import Source

_VERSION = re.compile(r"(?<![a-z])(ens[a-z]*\d{6,}|[nx][mrp]_\d{6,})\.\d+(?=$|\||\s)")
"""Of an Ensembl or RefSeq id. In any other name the ending counts: AL627309.1 and AL627309.5 are
two genes of one clone."""
_DECORATION = re.compile(
    r"^x(?=\d)"  # R's prefix for a name that starts with a digit.
    r"|(?<=^\d)\.0$|(?<=\d\d)\.0$"  # A number that went through floats.
    r"|(?<=[^?])\|.*| \((gene|\d+)\)$"  # TP53|7157, TP53 (7157).
)
_GENE_NUMBER = re.compile(r"(?:\|| \()(\d+)\)?$")


def spelling_keys(names: Iterable[str]) -> pd.Index:
    """``HLA-A``, ``hla.a`` and ``HLA-A|3105`` have one key."""
    bare = (_DECORATION.sub("", _VERSION.sub(r"\1", name.casefold())) for name in names)
    return pd.Index([re.sub(r"[\W_]", ".", name) for name in bare], dtype=object)


def _have_other_numbers(name: str, other_name: str) -> bool:
    """``ABC|12`` and ``ABC (34)`` share a symbol, but are different genes."""
    return len({*_GENE_NUMBER.findall(name), *_GENE_NUMBER.findall(other_name)}) > 1


def gene_positions(wanted: Collection[str], available: Collection[str]) -> Indices:
    """Each wanted gene's place among the ``available`` ones, or -1.

    An exact name comes first. Otherwise another spelling is taken, if it is the only one, and no
    other wanted gene claims it.
    """
    names = pd.Index(available, dtype=object)
    is_alone = ~names.duplicated()
    places = np.append(np.flatnonzero(is_alone), -1)[names[is_alone].get_indexer(list(wanted))]
    if len(absent := np.flatnonzero(places < 0)):
        unclaimed = np.setdiff1d(np.arange(len(names)), places)
        keys = spelling_keys(names[unclaimed])
        is_alone = ~keys.duplicated(keep=False)
        sought_names = np.array(list(wanted), dtype=object)[absent]
        sought = spelling_keys(sought_names)
        found = np.append(unclaimed[is_alone], -1)[keys[is_alone].get_indexer(sought)]
        for k in np.flatnonzero(found >= 0):
            if _have_other_numbers(sought_names[k], names[found[k]]):
                found[k] = -1
        places[absent] = np.where(sought.duplicated(keep=False), -1, found)
    return places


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
