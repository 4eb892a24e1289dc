import json
import signal
import subprocess

import pytest

from helpers import COMMAND, STUDY_FLAGS, command, study_tables, write_tables


@pytest.mark.slow
def test_the_demo_finds_its_planted_genes(tmp_path):
    done = command("demo", "--out", tmp_path / "demo")
    assert done.returncode == 0, done.stderr
    assert "Counted as event: 'dead'" in done.stdout
    assert "delimiter" not in done.stdout
    assert "The genes improve prognosis beyond the clinical variables" in done.stdout
    written = {path.name for path in (tmp_path / "demo").iterdir()}
    assert {"study.toml", "summary.json", "scores.csv", "predictions.csv", "report.html"} < written


def test_the_demo_overwrites_nobody_s_table(tmp_path):
    (tmp_path / "clinical.csv").write_text("mine")
    assert command("demo", "--out", tmp_path).returncode == 2
    assert (tmp_path / "clinical.csv").read_text() == "mine"


@pytest.mark.slow
def test_flags_override_the_config_whose_paths_are_its_own(tmp_path):
    write_tables(tmp_path, *study_tables(60))
    (tmp_path / "study.toml").write_text(
        'clinical_file = "clinical.csv"\ntime = "months"\nevent = "dead"\nclinical = ["age"]\n'
        'repeats = 1\nfolds = 5\nhorizons = [30]\nout = "run"\n'
    )
    done = command(
        "study",
        "--config",
        tmp_path / "study.toml",
        "--horizons",
        20,
        "--horizons",
        "25,30",
        "--folds",
        3,
        "--jobs",
        1,
    )
    assert done.returncode == 0, done.stderr
    settings = json.loads((tmp_path / "run" / "summary.json").read_text())["settings"]
    assert (settings["folds"], settings["repeats"], settings["horizons"]) == (
        3,
        1,
        ["20", "25", "30"],
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.csv", *STUDY_FLAGS], "absent.csv"),
        (["clinical.csv", *STUDY_FLAGS[:4]], "--clinical"),
        (["--config", "clinical.csv"], "Cannot read"),
    ],
)
def test_bad_input_exits_with_two_and_one_message(tmp_path, arguments, message):
    write_tables(tmp_path, *study_tables(60))
    done = command("study", *arguments, "--out", "run", cwd=tmp_path)
    assert done.returncode == 2
    assert done.stderr.startswith("Error: ")
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_ctrl_c_exits_with_130(tmp_path):
    files = write_tables(tmp_path, *study_tables())
    with subprocess.Popen(
        [*COMMAND, "study", *files, *STUDY_FLAGS, "--repeats", "1000", "--out", tmp_path / "run"],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert "tasks done" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        printed = process.communicate(timeout=60)[1]
    assert "Traceback" not in printed
    assert "The same command goes on" in printed
    assert process.returncode == 130
