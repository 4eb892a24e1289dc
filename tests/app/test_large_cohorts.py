"""What must not grow with the patients, or with the end points."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from cohorts import plain
from survrelief import run_study
from survrelief.readers.blocks import GENES, Block
from survrelief.storage import run_folder
from survrelief.study import cluster
from survrelief.study.subcohort import n_to_be_sampled

OPTIONS = {"clinical": "age,weight", "time_unit": "months", "horizons": "5y", "folds": 2}
OPTIONS |= {"repeats": 1, "jobs": 1, "signature_lengths": [4]}
DEATH = {"time": "months", "event": "died"}
MOST_KILOBYTES = {"figures/*.svg": 100, "*.html": 700, "manuscript.docx": 1000, "summary.json": 50}


@pytest.mark.slow
def test_with_50000_patients_the_figures_and_documents_stay_small(tmp_path):
    run_study(*plain(50_000, 0, "K", 8), **OPTIONS | DEATH, subcohort=1000, out=tmp_path)
    for pattern, most in MOST_KILOBYTES.items():
        sizes = {path.name: path.stat().st_size / 1000 for path in tmp_path.glob(pattern)}
        assert max(sizes.values()) < most, sizes


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_a_cluster_is_sent_the_genes_once_for_all_end_points(monkeypatch):
    distributed = pytest.importorskip("distributed")
    clinical, genes = plain(160, 0, "K", 8)
    clinical["later"] = clinical["months"].mask(np.arange(160) < 9)
    end_points = [{"name": time, "time": time, "event": "died"} for time in ("months", "later")]
    n_blocks_sent, submitted = [], cluster._submitted

    def counted(client, function, data, *futures):
        n_blocks_sent.append(len(data.blocks))
        return submitted(client, function, data, *futures)

    monkeypatch.setattr(cluster, "_submitted", counted)
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with distributed.LocalCluster(n_workers=1, processes=False, **local) as workers:
        address = workers.scheduler_address
        spread = run_study(clinical, genes, endpoints=end_points, **OPTIONS, scheduler=address)
    assert n_blocks_sent == [1, 0, 0]
    here = run_study(clinical, genes, endpoints=end_points, **OPTIONS)
    assert_frame_equal(spread.end_points["later"].predictions, here.end_points["later"].predictions)


@pytest.mark.parametrize(
    ("n_events", "wanted", "expected"),
    [
        (300, None, 2300),
        (4000, None, 12_000),
        (20_000, None, None),
        (1000, 0, None),
        (80, 500, 580),
    ],
)
def test_an_end_points_memory_is_planned_for_its_sample(n_events, wanted, expected):
    block = Block(np.broadcast_to(np.float32(1), (50_000, 600)), np.arange(600))
    assert n_to_be_sampled(50_000, n_events, {GENES: block}, wanted) == expected


def test_numbers_of_any_size_are_written_as_pandas_writes_them():
    rng = np.random.default_rng(0)
    numbers = rng.standard_normal(20_000) * 10.0 ** rng.integers(-8, 20, 20_000)
    table = pd.DataFrame({"any": numbers, "whole": numbers.round(), "short": numbers.round(5)})
    assert run_folder.csv_content(table) == table.to_csv(index=False, lineterminator="\n").encode()
