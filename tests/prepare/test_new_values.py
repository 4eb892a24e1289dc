"""What a model remembers of training's values, and how it marks new patients'."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cohorts import OUTCOME, READING, SMALL, counted, listed, plain, study
from helpers import with_cell, write_tables
from survrelief import (
    Cohort,
    DataError,
    UnseenLevelWarning,
    predict_cohort,
    read_cohort,
    read_expression,
    read_table,
    run_study,
    validate_model,
)

OLD, NEW = plain(), plain(30, 1, "N")


@pytest.fixture(scope="module")
def model():
    return study(*OLD).models["model"]


def test_the_decimals_of_a_floor_do_not_decide_a_prognosis():
    old, new = (np.maximum(genes - 9, np.log2(1.2)) for genes in (OLD[1], NEW[1]))
    for model in study(OLD[0], old.round(3)).models.values():
        three, six = (predict_cohort(model, NEW[0], new.round(digits)) for digits in (3, 6))
        assert_allclose(three["survival_5y"], six["survival_5y"], atol=0.01)


def test_standardising_leaves_a_floor_on_the_floor():
    old, new = (np.maximum(genes - 9, 0) for genes in (OLD[1], plain(200, 1, "N")[1]))
    model = study(OLD[0], old).models["model"]
    clinical = plain(200, 1, "N")[0]
    plainly = predict_cohort(model, clinical, new)["survival_5y"]
    moved = predict_cohort(model, clinical, 3 * new + 2, standardize=True)["survival_5y"]
    assert np.abs(moved - plainly).mean() < 0.015


@pytest.mark.real_study
def test_standardising_leaves_mutations_as_they_are(data):
    clinical = pd.read_csv(data / "tcga_lgg/clinical.csv", index_col=0)
    genes = data / "tcga_lgg/mutation.csv.gz"
    options = {"time": "time", "time_unit": "days", "event": "event", "clinical": "age,grade"}
    model = run_study(clinical[::2], genes, **options, **SMALL).models["model"]
    first, second = (predict_cohort(model, clinical[1::2], genes, standardize=s) for s in (0, 1))
    assert_allclose(first["survival_5y"], second["survival_5y"], atol=1e-6)


def graded(clinical, seed):
    grade = np.random.default_rng(seed).integers(1, 4, len(clinical))
    return clinical.assign(grade=grade, months=clinical["months"] * 1.8 ** (2.0 - grade))


@pytest.mark.parametrize("code", [0, 9])
def test_a_frame_s_code_for_missing_is_a_file_s(tmp_path, code):
    clinical = graded(OLD[0], 0)
    clinical.loc[::10, "grade"] = code
    options = {"clinical": "age,grade", "missing_values": f"grade:{code}"}
    model = study(clinical, OLD[1], **options).models["model"]
    patient = NEW[0][:1].assign(grade=code)
    from_file = predict_cohort(model, *write_tables(tmp_path, patient, NEW[1]))
    assert from_file["missing"][0] == "grade"
    for grade in (code, np.nan):
        survival = model.predict_survival_function(patient.assign(grade=grade).join(NEW[1]))
        assert survival[0, 0] == from_file["survival_5y"][0]


def test_a_model_of_several_cohorts_ranks_a_frame_as_it_does_a_file(tmp_path):
    model = study(cohorts=[listed("A", *OLD), listed("B", *plain(seed=2, prefix="L"))]).models[
        "model"
    ]
    from_file = predict_cohort(model, *write_tables(tmp_path, NEW[0], NEW[1] - 9))
    table = NEW[0].join(NEW[1] - 9)
    assert_array_equal(model.predict_survival_function(table)[:, 0], from_file["survival_5y"])
    with pytest.raises(DataError, match="at least 20, not 1"):
        model.predict(table[:1])


def test_levels_keep_the_order_that_a_frame_declares():
    sizes = ["small", "medium", "large"]
    clinical = OLD[0].assign(size=pd.Categorical(np.resize(sizes, 140), sizes))
    cohort = Cohort.from_frames(clinical, OLD[1], **OUTCOME)
    assert list(cohort.clinical["size"].cat.categories) == sizes
    result = run_study(cohort, **SMALL)
    assert result.models["model"].inputs.columns["size"].levels == sizes
    ratios = result.tables["hazard_ratios"].query("variable == 'size'").dropna(subset="ci_low")
    assert set(ratios["level"]) == {"medium", "large"}
    options = {"rename": "bulk=size", "recode": "size:small=tiny", "clinical": "bulk"}
    renamed = read_cohort(clinical, **OUTCOME, **options).clinical["bulk"]
    assert list(renamed.cat.categories) == ["tiny", "medium", "large"]


def test_a_file_s_factor_keeps_its_order(tmp_path):
    arms = ["placebo", "drug", "both"]
    OLD[0].assign(arm=pd.Categorical(np.resize(arms, 140), arms)).to_parquet(tmp_path / "c.parquet")
    cohort = read_cohort(tmp_path / "c.parquet", **OUTCOME, clinical="arm")
    assert list(cohort.clinical["arm"].cat.categories) == arms


@pytest.fixture(scope="module")
def edited():
    """Its models, those of the same cohort converted by hand, and new patients in both codings."""
    tables = []
    for clinical in (OLD[0], NEW[0]):
        er = 1 + np.arange(len(clinical)) % 2
        as_given = clinical.assign(er=er, months=clinical["months"] * er).rename(
            columns={"weight": "kg"}
        )
        by_hand = as_given.assign(er=3 - er, age=1.3 * clinical["age"], weight=clinical["weight"])
        tables += [as_given, by_hand.drop(columns="kg")]
    edits = {"recode": "er:1=2,2=1", "multiply": "age:1.3", "rename": "weight=kg"}
    cohort = read_cohort(tables[0], OLD[1], **READING | edits | {"clinical": "age,er,weight"})
    expected = study(tables[1], OLD[1], clinical="age,er,weight").models["model"]
    risks = predict_cohort(expected, tables[3], NEW[1])["risk"]
    return run_study(cohort, **SMALL).models["model"], cohort, tables[2], tables[3], risks


def test_a_model_makes_training_s_edits_again_but_never_twice(edited):
    model, cohort, as_given, by_hand, risks = edited
    repeated = {"recode": "er:1=2,2=1", "multiply": "age:1.3", "rename": "weight=kg"}
    undone = {"recode": "er:1=1,2=2", "multiply": "age:1"}
    for table, options in ((as_given, {}), (as_given, repeated), (by_hand, undone)):
        assert_allclose(predict_cohort(model, table, NEW[1], **options)["risk"], risks, atol=1e-6)
    plan = pd.DataFrame(predict_cohort(model, as_given, NEW[1]).attrs["plan"])
    assert {"--recode", "--multiply", "--rename"} < set(
        plan["option"][plan["source"] == "as in training"]
    )
    assert_array_equal(model.predict(cohort.X[:9]), model.predictor(cohort.X[:9]).risks[:, -1])


@pytest.mark.parametrize(
    ("column", "message"), [("er", "--recode 'er:1=2,2=1'"), ("age", "--multiply 'age:1'")]
)
def test_a_model_asks_whether_another_file_s_column_needs_an_edit(edited, column, message):
    model, _, as_given, _, _ = edited
    with pytest.raises(DataError, match=message):
        predict_cohort(
            model, as_given.rename(columns={column: "theirs"}), NEW[1], rename=f"{column}=theirs"
        )


def test_a_code_for_missing_is_not_sought_among_products():
    clinical = OLD[0].assign(size=np.resize([0.9, 9, 2.2, 3.1, 1.4, 1.7, 2.6], 140))
    options = {"clinical": "size", "multiply": "size:10", "missing_values": "size:9"}
    sizes = read_cohort(clinical, **OUTCOME, **options).clinical["size"]
    assert_array_equal(sizes[:3], [9, np.nan, 22])


def test_each_patient_s_row_names_what_they_lack(model):
    clinical = with_cell(NEW[0], "N000", "age", None)
    genes = NEW[1].copy()
    genes.loc["N001", ["G3", "G30"]] = genes.loc["N002"] = genes.iloc[3, :9] = np.nan
    table = predict_cohort(model, clinical, genes)
    assert table["missing"][:5].tolist() == ["age", "G3; G30", "all genes", "9 genes", ""]
    imputed = predict_cohort(model, NEW[0], NEW[1].drop(columns="G39"), impute_genes=True)
    assert set(imputed["missing"]) == {"G39"}


def test_a_new_stratum_has_a_risk_and_a_mark_but_no_survival():
    clinical = OLD[0].assign(site=np.resize(["A", "B"], 140))
    is_cut = (clinical["site"] == "B") & (clinical["months"] > 12)
    clinical.loc[is_cut, ["months", "died"]] = 12, 0
    for model in study(clinical, OLD[1], strata="site").models.values():
        patients = NEW[0][:3].assign(site=["A", "B", "C"], age=62, weight=75)
        table = predict_cohort(model, patients, OLD[1][:3].set_axis(patients.index))
        assert table[["risk", "gene_score"]].notna().all(axis=None)
        assert table["survival_5y"].notna().tolist() == [True, False, False]
        assert table["outside_training"].tolist() == ["", "follow-up of site", "site"]
    with pytest.warns(UnseenLevelWarning, match="'site' holds 'C'"):
        model.predict(patients.join(NEW[1]))


@pytest.mark.parametrize("standardize", [False, True])
def test_counts_of_a_signature_alone_give_no_total(standardize):
    old, new = plain(n_genes=300), plain(30, 1, "N", 300)
    model = study(old[0], counted(old[1]), expression_scale="counts").models["signature_model"]
    with pytest.raises(DataError, match="needs all genes"):
        predict_cohort(model, new[0], counted(new[1])[model.inputs.genes], standardize=standardize)


def test_a_model_s_methods_keep_every_row_in_its_place(model):
    table = NEW[0].join(NEW[1])
    rows = [5, 2, 2, 29, 0]
    assert_array_equal(model.predict(table.iloc[rows]), model.predict(table)[rows])
    assert_array_equal(model.predict(table.reset_index()), model.predict(table))


def test_a_cohort_that_is_read_refuses_other_reading_options(tmp_path):
    files = write_tables(tmp_path, *OLD)
    cohort = read_cohort(*files, **READING)
    config = tmp_path / "study.toml"
    with pytest.raises(DataError, match="'expression_file' cannot change"):
        run_study(cohort, tmp_path / "other.csv")
    for line in ('expression_file = "other.csv"', 'where = ["age>=62"]'):
        config.write_text(line)
        with pytest.raises(DataError, match=f"'{line.split()[0]}' cannot change"):
            run_study(cohort, config=config)
    config.write_text('expression_file = "expression.csv"\ntime = "months"')
    assert run_study(cohort, config=config, **SMALL).summary["n_genes"] == 40


@pytest.mark.parametrize(
    ("call", "options"),
    [
        (read_cohort, READING | {"sheet": "first"}),
        (read_cohort, READING | {"expression_delimiter": ";"}),
        (read_cohort, READING | {"shared_genes": True}),
        (predict_cohort, {"time": "months"}),
        (predict_cohort, {"ids_are_unrelated": True}),
        (validate_model, OUTCOME | {"strata": "age"}),
    ],
)
def test_an_option_that_cannot_apply_is_refused(model, call, options):
    with pytest.raises(DataError, match="cannot apply"):
        call(*([] if call is read_cohort else [model]), *NEW, **options)


def test_a_frame_stands_for_any_file(tmp_path):
    clinical, genes = OLD
    further = {
        "join": pd.DataFrame({"id": clinical.index, "nodes": np.arange(140) % 5}),
        "exclude_file": pd.DataFrame({"id": ["K003", "K100"]}),
        "gene_map": pd.DataFrame({"probe": ["G0", "G1"], "symbol": ["TP53", "ESR1"]}),
        "known": pd.DataFrame({"gene": ["G2", "G3"], "weight": [1, -0.5]}),
        "block": genes[:100] * -1,
    }
    files = {key: tmp_path / f"{key}.csv" for key in further}
    for key, frame in further.items():
        frame.to_csv(files[key], index=key == "block")
    cohorts = []
    for tables, given in ((OLD, further), (write_tables(tmp_path, *OLD), files)):
        given = given | {"known": {"old": given["known"]}, "block": {"copies": given["block"]}}
        options = READING | {"clinical": "age,nodes", "where": "weight>55"}
        cohorts.append(read_cohort(*tables, **options, **given))
    assert cohorts[0].fingerprint() == cohorts[1].fingerprint()
    assert len(cohorts[0].excluded) > 2
    assert_array_equal(read_table(clinical)[:9], read_table(tmp_path / "clinical.csv")[:9])
    expected = read_expression(tmp_path / "expression.csv", clinical.index)
    assert read_expression(genes, clinical.index).equals(expected)
    sets = pd.DataFrame({"set": ["signal"] * 8, "gene": genes.columns[:8]})
    assert study(*OLD, gene_sets=sets).tables["gene_sets"]["n_genes"].tolist() == [8]


def test_frames_are_joined_by_their_ids_and_never_by_chance_numbers():
    numbered = [table.set_axis(pd.Index(range(1, 141), name="patient")) for table in OLD]
    expected = read_cohort(*numbered, **READING).fingerprint()
    as_read = numbered[0].reset_index(), numbered[1][::-1].reset_index()
    assert read_cohort(*as_read, **READING).fingerprint() == expected
    assert Cohort.from_frames(*as_read, **OUTCOME).fingerprint() == expected
    renumbered = OLD[0][5:].reset_index(drop=True)
    for clinical in (numbered[0], renumbered):
        with pytest.raises(DataError, match="may count their rows"):
            read_cohort(clinical, OLD[1].reset_index(drop=True), **READING)


def test_start_stop_rows_are_one_follow_up():
    clinical, genes = OLD
    whole = clinical.assign(start=0.0)
    first = whole[::2].assign(months=whole["months"][::2] / 2, died=0)
    rows = pd.concat([first, whole.assign(start=first["months"]).fillna({"start": 0})])
    options = READING | {"entry": "start", "group": "id"}
    cohort = read_cohort(rows, genes, **options)
    assert cohort.fingerprint() == read_cohort(clinical, genes, **READING).fingerprint()
    rows.iloc[3, rows.columns.get_loc("weight")] += 1
    with pytest.raises(DataError, match=r"start/stop rows.*'K006' differ in 'weight'"):
        read_cohort(rows, genes, **options)


def test_a_patient_s_event_counts_whichever_of_their_rows_has_it():
    earlier = OLD[0].assign(months=OLD[0]["months"] / 2, died=0)
    cohort = read_cohort(pd.concat([earlier, OLD[0]]), OLD[1], **READING, group="id")
    assert cohort.describe()["n_events"] == OLD[0]["died"].sum()


def test_a_file_of_several_signatures_gives_the_one_that_is_named():
    genes = [f"G{j}" for j in (*range(8), *range(8), *range(20, 28))]
    table = pd.DataFrame({"signature": np.repeat(["A", "B", "C"], 8), "gene": genes})
    table["weight"] = np.repeat([1, -1, 0.5], 8)
    known = read_cohort(*OLD, **READING, known={"A": table, "C": table}).known
    assert [known[name].weights.tolist() for name in "AC"] == [[1] * 8, [0.5] * 8]
    with pytest.raises(DataError, match=r"'signature'.*several signatures"):
        read_cohort(*OLD, **READING, known={"old": table})
