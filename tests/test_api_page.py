"""The API page's reference, which the site builds from the docstrings."""

import re

import survrelief
from helpers import ROOT


def test_the_reference_lists_every_public_name_once():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    (members,) = re.findall(r"members: \[(.*?)\]", page, re.DOTALL)
    assert sorted(re.findall(r"\w+", members)) == sorted(survrelief.__all__)


def test_every_public_name_has_a_docstring():
    assert [name for name in survrelief.__all__ if not getattr(survrelief, name).__doc__] == []
