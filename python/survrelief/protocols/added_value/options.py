"""The options of the added-value protocol."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from survrelief.settings.base import as_list, option
from survrelief.settings.study import StudyOptions

Lengths = Annotated[list[Annotated[int, Field(ge=1, le=500)]], BeforeValidator(as_list)]
References = Annotated[list[Literal["forest", "coxnet", "boosting"]], BeforeValidator(as_list)]


class AddedValueOptions(StudyOptions):
    exclusive = ("permutations", "reference")
    signature_lengths: Lengths = option("A,B", "Lengths to try.", [2, 5, 10, 20, 50], min_length=1)
    permutations: int = option("N", "Reruns for a permutation test.", 0, ge=0, le=100_000)
    reference: References = option("A,B", "scikit-survival's forest, coxnet or boosting.", [])
