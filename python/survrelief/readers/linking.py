"""Which of another file's ids are the clinical table's, where the two are written differently."""

import re
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from survrelief.base.errors import DataError, listing
from survrelief.base.types import Array
from survrelief.readers.ids import TCGA_BARCODE, refuse_misspelled
from survrelief.readers.plan import Plan

_FIRST_NORMAL_TISSUE = "10"
_ALIGNMENT_FILE = re.compile(
    r"^(?:.*[/\\])?(.+?)(?:[._]?aligned\..*|[._]sorted)?\.(?:bam|sam|cram)$"
)
_RESPELLED_NUMBER = re.compile(r"^x?0*(\d+)(?:\.0+)?$")


def respelling_key(name: str) -> str:
    """Without what R, a spreadsheet or a read counter does to an id: ``X007``, ``7.0`` and
    ``/data/7.bam`` are all 7, and ``A.1`` is ``A-1``."""
    stem = _RESPELLED_NUMBER.sub(r"\1", _ALIGNMENT_FILE.sub(r"\1", name.casefold()))
    return re.sub(r"\W", ".", re.sub(r"^x(?=\d)", "", stem))


def rough_keys(names: Iterable[str], id_length: int | None) -> pd.Index:
    """Equal for any two ids that `linked` might join."""
    keys = (respelling_key(name[:id_length]) for name in names)
    return pd.Index([key[:12] if key.startswith("tcga.") else key for key in keys], dtype=object)


def linked(own_ids: Array, file: str, ids: pd.Series, plan: Plan) -> Array:
    """Another file's ids, each replaced by the clinical table's id that it stands for, if any."""
    own = pd.Series(pd.unique(own_ids), dtype=object)
    known = pd.Series(ids[ids != ""].unique(), dtype=object)
    links = {name: name for name in own[own.isin(known)]}
    length = plan.options.id_length
    keys: list[Callable[[str], str]] = [str.casefold, respelling_key]
    keys += [lambda name: respelling_key(name[:length])] if length else []
    for key in keys:
        if len(links) == min(len(own), len(known)):
            break
        pairs = _pairs(own, own.map(key), known, known.map(key), links)
        is_clear = pairs["own"].map(own.groupby(own.map(key)).transform("size").set_axis(own)).eq(1)
        is_clear &= (
            pairs["known"]
            .map(known.groupby(known.map(key)).transform("size").set_axis(known))
            .eq(1)
        )
        unclear = pairs[~is_clear & ~pairs["own"].str.match(TCGA_BARCODE)]
        if len(unclear):
            same = unclear["key"].iloc[0]
            raise DataError(
                f"It is not clear who is who: {file} has {listing(own[own.map(key) == same])}, and"
                f" the clinical table {listing(known[known.map(key) == same])}. Spell each id alike"
                f" in both files, or link samples to patients with --samples and a table of"
                f" PATIENT_ID and SAMPLE_ID."
            )
        links |= dict(pairs.loc[is_clear, ["own", "known"]].to_numpy())
    links |= _barcode_links(own, known, links, file, plan)
    if changed := {old: new for old, new in links.items() if old.casefold() != new.casefold()}:
        plan.note_patients(
            f"Ids in {file} that are written otherwise in the clinical table",
            (f"{old} for {new}" for old, new in changed.items()),
        )
    refuse_misspelled(
        known[~known.isin(list(links.values()))],
        "the clinical table",
        pd.Index(own[~own.isin(list(links))]),
        file,
    )
    return np.array([links.get(name, name) for name in own_ids], dtype=object)


def _pairs(
    own: pd.Series,
    own_keys: pd.Series,
    known: pd.Series,
    known_keys: pd.Series,
    links: dict[str, str],
) -> pd.DataFrame:
    """Of ids that are still free, and have one key."""
    left = pd.DataFrame({"own": own, "key": own_keys}, dtype=object)[~own.isin(list(links))]
    right = pd.DataFrame({"known": known, "key": known_keys}, dtype=object)[
        ~known.isin(list(links.values()))
    ]
    return left.dropna().merge(right.dropna(), on="key")


def _barcode_links(
    own: pd.Series, known: pd.Series, taken: dict[str, str], file: str, plan: Plan
) -> dict[str, str]:
    """By sample; or by patient, where one side names no sample and the other the usual kind of
    tumour. Of several vials or aliquots, the first is taken."""
    sides = [
        side.str.upper()
        .str.replace(r"[._]", "-", regex=True)
        .str.extract(r"^(TCGA-\w\w-\w{4})(?:-(\d\d)([A-Z])?|$)")
        for side in (own, known)
    ]
    if not all(side[0].notna().any() for side in sides):
        return {}
    tumours = pd.concat([side[1] for side in sides]).dropna()
    usual = tumours[tumours < _FIRST_NORMAL_TISSUE].mode()[:1].tolist()
    levels = [
        [side[0] + side[1] + side[2] for side in sides],
        [side[0] + side[1] for side in sides],
    ]
    for whole, part in ((0, 1), (1, 0)):
        keys = {
            whole: sides[whole][0].where(sides[whole][1].isna()),
            part: sides[part][0].where(sides[part][1].isin(usual)),
        }
        levels.append([keys[0], keys[1]])
    links: dict[str, str] = {}
    several = []
    for own_keys, known_keys in levels:
        pairs = _pairs(own, own_keys, known, known_keys, taken | links).sort_values(
            ["own", "known"]
        )
        several += pairs.loc[pairs["key"].duplicated(), "key"].str[:12].tolist()
        links |= dict(pairs.drop_duplicates("key")[["own", "known"]].to_numpy())
    if several:
        plan.note_patients(
            f"Patients with several vials or aliquots in {file}, of which the first is matched",
            sorted(set(several)),
        )
    if links and usual and sides[0][1].isna().all() != sides[1][1].isna().all():
        plan.notes.append(
            f"Patients are matched to their samples of type {usual[0]}, the commonest tumour."
        )
    return links
