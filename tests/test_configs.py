from pathlib import Path

import pytest
from hydra import compose, initialize_config_dir

from action_mlp import ActionRecognizer, InputError
from action_mlp.config.builder import build, compose_config
from action_mlp.config.pipelines import CONF
from action_mlp.core.stage import Stage
from action_mlp.model.fingerprint import recipe_digest
from action_mlp.model.stage_table import describe, is_built_in, rebuild
from tests import tiny

PIPELINE_OF = {
    "sampler": "mds",
    "descriptor": "mds",
    "region": "trajectories",
    "proposer": "midlevel",
    "encoder": "midlevel",
    "fisher": "fast",
    "chi2": "trajectories",
}
NETWORK_OF = {
    "fusion": "pretrained",
    "video": "pretrained",
    "midlevel_pretrained": "proposals.pretrained.backbone",
}
OPTIONS = sorted((path.parent.name, path.stem) for path in Path(CONF).glob("*/*.yaml"))


@pytest.mark.parametrize(("group", "option"), OPTIONS)
def test_every_option_builds_from_stages_that_a_model_file_can_name(group, option):
    name = PIPELINE_OF.get(option) or PIPELINE_OF.get(group)
    pipeline = [f"pipeline={name}"] if name else []
    unloaded = [f"+{NETWORK_OF[option]}.sha256=any"] if option in NETWORK_OF else []  # nothing is downloaded
    config = compose_config([*pipeline, f"{group}={option}", *unloaded, "data.root=clips"])

    model = ActionRecognizer.from_config(config)

    assert str(build(config.data).root) == "clips"
    assert build(config.protocol).name
    assert all(is_built_in(type(part)) for part in model.modules() if isinstance(part, Stage))
    for stage in model.chain.children():
        assert recipe_digest(rebuild(describe(stage))) == recipe_digest(stage)


@pytest.mark.parametrize(
    ("pipeline", "swaps"),
    [
        ("mds", ["flow=dis", "codebook=kmeans"]),
        ("mds", ["codebook=category", "descriptor=sift"]),
        ("mds", ["classifier=chi2"]),
        ("fast", ["flow=dis", "classifier=rbf_vote"]),
        ("trajectories", ["region=masks", "flow=farneback", "codebook=component"]),
        ("trajectories", ["encoder=windows", "classifier=rbf_vote"]),
        ("midlevel", ["encoder=tree_nodes"]),
        ("midlevel", ["proposer=grid", "classifier=max_margin"]),
    ],
)
def test_stages_cross_between_pipelines(tiny_folder, pipeline, swaps):
    model = tiny.fitted(tiny_folder, pipeline, *swaps)

    assert [p.label for p in model.predict([tiny.sliding(move, 7) for move in tiny.MOVES])] == list(
        tiny.MOVES
    )


@pytest.mark.parametrize(
    ("pipeline", "override", "message"),
    [
        ("trajectories", "encoder=tree_nodes", "TreeNodes needs .* DenseTrajectories"),
        ("midlevel", "classifier=rbf_vote", "PatchGraph gives .* RbfVote"),
        ("trajectories", "vocabulary.channels=[surf]", "Vocabulary needs .* DenseTrajectories"),
        ("trajectories", "descriptor=sift", "has no descriptor; use pipeline=mds"),
        ("fast", "classifier=chi2", "FisherVectors gives negative values, which Chi2SVM"),
        ("fast", "track.max_zoom=1", "no setting 'track.max_zoom'; did you mean tracks.max_zoom"),
        ("fast", "+track.max_zoom=1", "did you mean tracks.max_zoom"),
        ("fast", "+folds=3", "did you mean protocol.folds"),
        ("fast", "cache=", "cache must name a folder"),
        ("mds", "flow=magic", "dis"),
        ("mds", "masks.window=4", "window must be an odd number"),
        ("mds", "device=abacus", "not available"),
    ],
)
def test_a_model_that_cannot_work_is_refused_when_built(pipeline, override, message):
    with pytest.raises(InputError, match=message):
        ActionRecognizer.from_pipeline(pipeline, [override])


@pytest.mark.parametrize(("encoder", "idle"), [("fisher", True), ("bag_of_words", False)])
def test_a_swap_that_changes_nothing_is_pointed_out(encoder, idle, caplog):
    ActionRecognizer.from_pipeline("fast", [f"encoder={encoder}", "codebook=category", "flow=dis", "seed=1"])

    assert caplog.messages == ["codebook=category changes nothing: none of the chosen stages uses it"] * idle


def test_trajectories_is_the_global_term_of_midlevel(tiny_folder):
    clip = [tiny.sliding("slant", 7)]

    alone = tiny.fitted(tiny_folder, "midlevel", "encoder.terms=[global]")(clip)

    assert alone[0].tolist() == pytest.approx(tiny.fitted(tiny_folder, "trajectories")(clip)[0].tolist())


def test_a_model_can_be_built_inside_another_hydra_program(tmp_path):
    (tmp_path / "own.yaml").write_text("answer: 42")

    with initialize_config_dir(str(tmp_path), version_base="1.3"):
        ActionRecognizer.from_pipeline("mds")

        assert compose("own").answer == 42


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("descriptor.oriented=no", "oriented of SURF must be true or false, got 'no'"),
        ("preprocess.crop=[0,0,1,half]", "each item of crop of Preprocess must be a number"),
        ("codebook.samples=1e3", "must be a whole number, got 1000.0"),
        ("masks.threshold_px=fast", "must be a number"),
    ],
)
def test_a_setting_of_the_wrong_type_is_refused(override, message):
    with pytest.raises(InputError, match=message):
        ActionRecognizer.from_pipeline("mds", [override])
