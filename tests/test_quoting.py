import re

import pytest

from action_mlp import InputError
from action_mlp.config.builder import compose_config
from action_mlp.config.quoting import as_meant


@pytest.mark.parametrize(
    "path", ["vidéo", "epoch=3", "a, b (1)", "[old] ann's #2", "~/x\\", "2024_01", "1.10"]
)
def test_a_path_needs_no_quotes(path):
    assert compose_config([f"data.root={path}"]).data.root == path


@pytest.mark.parametrize(
    "word", ["data.root=a,b", "seed=range(0,3)", "data.root=[a,b]", "data.root='é'", "-m"]
)
def test_hydras_own_syntax_is_left_alone(word):
    assert as_meant(word, sweep=True) == word


@pytest.mark.parametrize(
    ("word", "expected"), [("labels=[é,b c]", ["é", "b c"]), ("merge={run:[é,b]}", {"run": ["é", "b"]})]
)
def test_the_advice_for_a_list_works(word, expected):
    with pytest.raises(InputError, match="needs quotes") as refusal:
        compose_config([f"data.{word}"])

    advised = re.search("as in '(.*)'", str(refusal.value))[1]
    assert compose_config([advised]).data[word.partition("=")[0]] == expected
