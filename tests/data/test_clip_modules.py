import inspect
from pathlib import Path

import pytest
from hydra.utils import get_class, instantiate
from omegaconf import OmegaConf

from action_mlp._util.errors import InputError
from action_mlp.data import protocols
from action_mlp.data.modules import FolderDataModule
from tests.data.small_files import counting_video, place, set_up

CONF = Path(__file__).parents[2] / "conf"


@pytest.mark.parametrize(
    "path", sorted([*CONF.glob("data/*.yaml"), *CONF.glob("protocol/*.yaml")]), ids=lambda path: path.stem
)
def test_a_config_spells_out_its_constructor(path):
    config = OmegaConf.to_container(OmegaConf.load(path))
    target = get_class(config["_target_"])
    defaults = {name: parameter.default for name, parameter in inspect.signature(target).parameters.items()}
    defaults.pop("loading", None)  # only a Trainer needs those
    if "root" in config:
        config["root"] = defaults["root"] = 2024

    assert config == {"_target_": config["_target_"], **defaults}
    assert isinstance(instantiate(config), target)


@pytest.mark.parametrize(
    ("name", "expected"), [("a", protocols.KFold(3)), ("eli_a", protocols.GroupKFold(3))]
)
def test_auto_uses_groups_where_it_finds_them(tmp_path, name, expected):
    data = set_up(FolderDataModule(place(tmp_path, [f"run/{name}.mp4"])))

    assert data.resolve(protocols.Auto(3)) == expected
    with pytest.raises(InputError, match="no official protocol"):
        data.resolve(protocols.Official())


def test_a_test_root_replaces_the_folds(tmp_path, caplog):
    counting_video(tmp_path / "clips/run/a.mp4", frames=2)
    counting_video(tmp_path / "b.mp4", frames=3)
    (tmp_path / "test.csv").write_text("path,label\nb.mp4,sit")

    data = set_up(FolderDataModule(tmp_path / "clips", test_root=tmp_path / "test.csv"))
    [fold] = data.resolve(protocols.KFold()).split(data.clips, 0)

    assert (fold.train, fold.test) == ([0], [1])
    assert "protocol=kfold is not used" in caplog.text
    assert data.resolve(protocols.NoTest()).split(data.clips, 0) == []


@pytest.mark.parametrize(
    ("name", "message"), [(".", "found no labelled videos"), ("gone", "no such file or folder")]
)
def test_an_empty_or_missing_root_is_refused(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        FolderDataModule(tmp_path / name).setup()
