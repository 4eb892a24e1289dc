"""The options of the hybrid-signature protocol."""

from typing import Annotated, Literal

from pydantic import Field, FiniteFloat, PositiveInt

from survrelief.base.options import Options
from survrelief.study.options import StudyOptions


class Condition(Options):
    column: str
    comparison: Literal["<", "<=", ">", ">=", "==", "!="]
    value: FiniteFloat | str


class SignatureOptions(Options):
    """The ``[hybrid_signature]`` table."""

    sigma: float = Field(default=2.0, gt=0)
    outlier_term: bool = False
    max_length: int = Field(default=20, ge=1, le=500)
    criterion: Literal["auc", "error"] = "auc"
    sensitivity: float = Field(default=0.9, gt=0, le=1)
    correlation_genes: PositiveInt = 70
    rules: dict[str, Annotated[list[Condition], Field(min_length=1)]] = Field(default_factory=dict)


class HybridSignatureOptions(StudyOptions):
    hybrid_signature: SignatureOptions = SignatureOptions()

    def further_columns(self) -> list[str]:
        return [part.column for rule in self.hybrid_signature.rules.values() for part in rule]
