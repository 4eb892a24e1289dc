"""Which sets of genes carry information?"""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from survrelief.metrics.inference import LEVEL
from survrelief.render.blocks import Parts, Table, p_text
from survrelief.render.sentences import counted
from survrelief.sections.run_view import RunView
from survrelief.sections.section import Section
from survrelief.study.study_evidence import StudyEvidence

_MOST_SHOWN = 25


@dataclass(frozen=True)
class GeneSets:
    gene_sets: pd.DataFrame


class GeneSetsSection(Section[StudyEvidence, GeneSets]):
    result_type = GeneSets

    def compute(self, evidence: StudyEvidence) -> GeneSets | None:
        return GeneSets(evidence.tables["gene_sets"]) if "gene_sets" in evidence.tables else None

    def parts(self, result: GeneSets, run: RunView) -> Parts:
        table = result.gene_sets.dropna(subset="p_value")
        shown = table[:_MOST_SHOWN]
        columns = {
            "Set": shown["gene_set"],
            "Genes at hand": [f"{row.n_genes} of {row.n_listed}" for row in shown.itertuples()],
            "p": shown["p_value"].map(p_text),
            "False discovery rate": shown["fdr"].map(p_text),
        }
        caption = (
            f"Information is shown in {(table['fdr'] < LEVEL).sum()} of"
            f" {counted(len(table), 'set')}, at a false discovery rate of 5%. Each is tested"
            f" against {run.baseline_name}, not against other genes. All are in gene_sets.csv."
        )
        return {"Gene sets": [Table(caption, columns)]}

    def methods(self, result: GeneSets, run: RunView) -> Iterator[str]:
        yield (
            "Gene sets were tested for information as all genes were, with Benjamini and Hochberg's"
            " false discovery rates."
        )
