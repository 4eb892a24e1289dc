"""The same patients get the same predictions, whichever way they come in."""

import re
import runpy
from contextlib import chdir

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from cohorts import OUTCOME, counted, listed, plain, study
from helpers import ROOT, write_tables
from survrelief import DataError, explain_cohort, load, predict_cohort, read_cohort, validate_model

SCRIPT = re.search(r"(?s)```py\n(.*?)```", (ROOT / "docs" / "prediction.md").read_text())[1]
TRAITS = (
    "codes",
    "recoding",
    "counts",
    "unlogged",
    "ties",
    "blocks",
    "strata",
    "cohorts",
    "causes",
)
DRAWS = [
    *(pytest.param({trait}, marks=pytest.mark.slow) for trait in TRAITS),
    *(
        pytest.param(
            {trait for trait in TRAITS if rng.random() < 0.6},
            marks=[pytest.mark.slow] if seed >= 2 else [],
        )
        for seed, rng in enumerate(map(np.random.default_rng, range(5)))
    ),
    set(TRAITS) - {"unlogged"},
]


def hospital(traits, seed, prefix, n_patients):
    """Its tables as they are given, with gaps and levels that a careless reader would spoil."""
    rng = np.random.default_rng(seed)
    clinical, genes = plain(n_patients, seed, prefix, 120 if "counts" in traits else 24)
    clinical["grade"] = rng.choice([1, 2, 3, np.nan], n_patients, p=[0.3, 0.3, 0.35, 0.05])
    clinical["therapy"] = rng.choice(["None", "chemo", "+boost"], n_patients)
    clinical["nodes"] = rng.negative_binomial(0.6, 0.2, n_patients)
    clinical["er"] = rng.integers(1, 3, n_patients)
    clinical["site"] = rng.choice(["north", "south"], n_patients)
    clinical["months"] *= clinical["er"] / 1.5
    if "causes" in traits:
        clinical["died"] *= rng.choice([1, 1, 1, 2], n_patients)
    if "ties" in traits:
        genes = genes.clip(lower=9.2).round(1)
    if "counts" in traits:
        genes = counted(genes, seed)
    elif "unlogged" in traits:
        genes = (2**genes).round(2)
    if "codes" in traits:
        clinical["weight"] = clinical["weight"].mask(rng.random(n_patients) < 0.08, 999)
        clinical["er"] = clinical["er"].mask(rng.random(n_patients) < 0.04, 0)
        genes["G1"] = genes["G1"].mask(rng.random(n_patients) < 0.1, -999)
    mutations = pd.DataFrame(rng.random((n_patients, 6)) < 0.3, clinical.index).add_prefix("M")
    blocks = {"mut": mutations[5:].astype(int)} if "blocks" in traits else {}
    return clinical, genes, blocks


def options_for(traits):
    outcome = OUTCOME
    if "causes" in traits:
        outcome = outcome | {"event_values": "1", "competing_values": "2", "censored_values": "0"}
    options = outcome | {"clinical": "age,weight,grade,therapy,er,nodes", "categorical": "grade"}
    if "codes" in traits:
        options["missing_values"] = "er:0,genes:-999," + (
            "weight:999" if traits & {"counts", "unlogged"} else "999"
        )
    if "recoding" in traits:
        options |= {"recode": ["er:1=2,2=1", "therapy:chemo=drug"], "multiply": "age:1.3"}
    if "counts" in traits:
        options["expression_scale"] = "counts"
    return outcome, options | ({"strata": "site"} if "strata" in traits else {})


@pytest.mark.parametrize("traits", DRAWS, ids=lambda traits: "+".join(sorted(traits)))
def test_every_way_in_gives_the_same_predictions(traits, tmp_path):
    outcome, options = options_for(traits)
    cohorts = []
    for seed, name in enumerate("AB" if "cohorts" in traits else "A"):
        clinical, genes, blocks = hospital(traits, seed, name, 150)
        cohorts.append(listed(name, clinical, genes, block=blocks))
    clinical, genes, blocks = hospital(traits, 9, "N", 50)
    cohorts.append(listed("new", clinical, genes, block=blocks, role="validation"))
    result = study(cohorts=cohorts, **options)
    run = tmp_path / "run"
    run.mkdir()
    result.save(run)
    model = load(run)
    files = write_tables(tmp_path, clinical, genes)
    block_files = {name: tmp_path / f"{name}.csv" for name in blocks}
    for name, block in blocks.items():
        block.T.to_csv(block_files[name])
    expected = predict_cohort(model, *files, block=block_files)
    together = clinical.join([genes, *(block.add_prefix(f"{n}:") for n, block in blocks.items())])
    together.to_csv(tmp_path / "together.csv")
    for table in (
        predict_cohort(result.models["model"], clinical, genes, block=blocks),
        predict_cohort(model, clinical[::-1].reset_index(), genes.iloc[:, ::-1], block=blocks),
        predict_cohort(model, together),
        predict_cohort(model, tmp_path / "together.csv"),
    ):
        pd.testing.assert_frame_equal(table, expected, atol=1e-6)

    prepared = read_cohort(clinical, genes, block=blocks, **options).X
    validated = validate_model(model, *files, block=block_files, **outcome).predictions
    explained = explain_cohort(model, clinical, genes, block=blocks)
    scored = [
        rows.query("feature_set == 'clinical+genes'")
        for rows in (validated, result.predictions.query("cohort == 'new'"))
    ]
    for risk in (
        *(model.predict(table) for table in (together, prepared)),
        *(rows["risk"] for rows in scored),
        explained["risk"],
        explained.iloc[:, 2:].sum(axis=1),
    ):
        assert_allclose(risk, expected["risk"], atol=1e-4)
    for survival in (
        model.predict_survival_function(together)[:, 0],
        *(r["survival"] for r in scored),
    ):
        assert_allclose(survival, expected["survival_5y"], atol=1e-6)

    written = predict_cohort(run / "formula_model.safetensors", *files)
    assert (result.tables["formula"]["kind"] == "gene").any()
    assert "survrelief" not in SCRIPT
    (tmp_path / "script.py").write_text(SCRIPT)
    with chdir(tmp_path):
        runpy.run_path("script.py")
    by_hand = pd.read_csv(tmp_path / "by_hand.csv")
    assert_allclose(by_hand["risk"], written["risk"], atol=1e-6, rtol=0)
    assert_allclose(by_hand["survival_60"], written["survival_5y"], atol=1e-6, rtol=0)
    incidence = written.get("incidence_5y", 1 - written["survival_5y"])
    assert_allclose(by_hand["incidence_60"], incidence, atol=1e-6, rtol=0)


@pytest.mark.parametrize("rows", [[249], [249, 260, 270], [4], [4, 9, 20]])
def test_a_saved_row_label_never_stands_in_for_an_id_that_the_genes_lack(rows, tmp_path):
    model = study(*plain()).models["model"]
    clinical, genes = (t.set_axis(pd.RangeIndex(1, 301, name="id")) for t in plain(300, 1, "N"))
    chosen = clinical.reset_index().iloc[rows]
    files = tmp_path / "clinical.csv", tmp_path / "genes.csv"
    chosen.to_csv(files[0])
    genes.to_csv(files[1])
    assert set(predict_cohort(model, *files)["id"]) == set(chosen["id"].astype(str))
    genes.drop(index=chosen["id"]).to_csv(files[1])
    with pytest.raises(DataError):
        predict_cohort(model, *files)
