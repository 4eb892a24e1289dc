"""Cuts van 't Veer's cohort and NKI's down to what they share, in the same units.

Usage: python examples/shared_columns.py VANTVEER_FOLDER NKI_FOLDER
It writes train.csv and test.csv, each with the clinical columns and then the genes.
"""

import sys
from pathlib import Path

import pandas as pd


def read(folder: str) -> list[pd.DataFrame]:
    return [
        pd.read_csv(Path(folder, name), index_col=0)
        for name in ("clinical.csv", "expression.csv.gz")
    ]


(train, train_genes), (test, test_genes) = read(sys.argv[1]), read(sys.argv[2])
train = train.assign(years=train["followup time(yr)"], size=train["diameter(mm)"])
test = test.assign(
    years=test["TIMEmeta"].fillna(test["TIMEsurvival"]),
    metastases=test["EVENTmeta"],
    size=10 * test["size"],
)
columns, genes = ["years", "metastases", "age", "size", "grade"], test_genes.columns
train[columns].join(train_genes[genes].add_prefix("gene ")).to_csv("train.csv")
test[columns].join(test_genes[genes].add_prefix("gene ")).to_csv("test.csv")
