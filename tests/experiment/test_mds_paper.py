import pytest

from action_mlp import ActionRecognizer


@pytest.mark.parametrize("experiment", ["mds_paper", "mds_ucf11"])
def test_the_papers_experiments_have_the_papers_numbers(experiment):
    model = ActionRecognizer.from_pipeline("mds", [f"experiment={experiment}"])
    stage, encoder, classifier = model.extraction.by_name["points"], model.encoder, model.classifier

    assert stage.masks.noisy_fraction * 320 * 240 == 15_000
    assert (stage.masks.relative, stage.masks.remove_camera_motion, stage.flow.finest_level) == (
        None,
        False,
        0,
    )
    assert (stage.sampler.points, stage.stride, stage.mirror_local, stage.descriptor.sigma) == (
        300,
        1,
        False,
        3.3,
    )
    assert (encoder.vocabulary.codebook.words, encoder.windows, encoder.length) == (900, 50, 10)
    assert (classifier.cost, classifier.gamma) == (1, 1)


def test_the_papers_baselines_get_as_many_words_and_points():
    model = ActionRecognizer.from_pipeline(
        "mds", ["experiment=mds_paper", "codebook=kmeans", "sampler=dense"]
    )

    assert model.encoder.vocabulary.codebook.words == 11 * 900
    assert model.extraction.by_name["points"].sampler.step_px ** 2 * 300 == 320 * 240
