"""The examples in the public docstrings run as they are written."""

import doctest

import pytest

from docs.make_reference import PAGE, public_names, reference

PUBLIC = {name: item for names in public_names().values() for name, item in names.items()}


@pytest.mark.parametrize("name", PUBLIC)
def test_the_examples_give_what_they_show(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)

    for examples in doctest.DocTestFinder().find(PUBLIC[name], name):
        runner.run(examples)

    assert ">>>" in PUBLIC[name].__doc__  # those that would download a network are marked as skipped
    assert not runner.failures


def test_the_reference_is_up_to_date():
    assert PAGE.read_text("utf-8") == reference(), "run: make reference"
