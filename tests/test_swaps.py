import json

import pytest

from action_mlp import ActionRecognizer
from action_mlp.cli import main
from tests import tiny


@pytest.mark.parametrize(
    ("pipeline", "swaps", "stages"),
    [
        ("mds", ["flow=dis"], {"DIS"}),
        ("mds", ["flow=sharp_dis"], {"SharpDIS"}),
        ("mds", ["flow=pyramid_farneback"], {"PyramidFarneback"}),
        ("mds", ["encoder=fisher", "classifier=linear", "encoder.components=4"], {"FisherVectors", "SURF"}),
        ("fast", ["flow=farneback"], {"Farneback"}),
        ("trajectories", ["flow=dis", "region=masks"], {"DIS", "BaseMasks"}),
        ("midlevel", ["flow=farneback", "codebook=component"], {"Farneback", "ComponentCodebook"}),
    ],
)
def test_a_stage_of_one_method_serves_the_other(tiny_folder, tmp_path, pipeline, swaps, stages):
    settings = [f"pipeline={pipeline}", "protocol=holdout", *tiny.overrides(pipeline, *swaps)]
    if "encoder=fisher" in swaps:
        settings.remove("encoder.windows=5")

    main(["train", str(tiny_folder), "--out", str(tmp_path), *settings])

    model = ActionRecognizer.load(tmp_path / "model.safetensors")
    assert stages <= {type(stage).__name__ for stage in model.modules()}
    assert json.loads((tmp_path / "metrics.json").read_text())["accuracy"] == 1
