import numpy as np
import pytest
import torch
from sklearn.metrics.pairwise import additive_chi2_kernel
from sklearn.svm import SVC

from action_mlp._util.errors import InputError
from action_mlp.classify import chi2_svm
from action_mlp.classify.chi2_svm import Chi2SVM
from action_mlp.core.encoded import Block, Encoded
from action_mlp.core.sparse import SparseRows
from action_mlp.ops.learning.chi2 import chi2_maps
from tests.classify.term_blocks import encoded, histograms, reloaded, some_clips
from tests.ops.test_chi2_kernel import slow_kernel

LABELS = torch.tensor([0, 1, 2, 2] * 10)
TRAIN, TEST = slice(0, 28), slice(28, 40)


def scores_of(svm, data, labels=LABELS, **options):
    svm.fit(some_clips(data, TRAIN), labels[TRAIN], **options)
    return svm(some_clips(data, TEST))


def reference_scores(gram, label):
    svm = SVC(kernel="precomputed", C=10, class_weight="balanced")
    svm.fit(gram[TRAIN, TRAIN], LABELS[TRAIN].numpy() == label)
    return svm.decision_function(gram[TEST, TRAIN])


@pytest.fixture
def parts():
    return [histograms(LABELS) * scale for scale in (1, 1, 5, 2, 3)]


@pytest.fixture
def data(parts):
    owned = [Block(f"unary/{c}", SparseRows.from_dense(parts[2 + c]), c) for c in range(3)]
    return encoded(Block("global/a", parts[0]), Block("global/b", parts[1]), *owned)


def test_each_class_sums_the_shared_terms_and_its_own(parts, data):
    scores = scores_of(Chi2SVM(fusion="kernels", weights={"unary": 0.5}), data)

    for label in range(3):
        terms = [slow_kernel(x, x).numpy() for x in (torch.cat(parts[:2], 1), parts[2 + label])]
        gram = sum(w * k / k.diagonal()[TRAIN].mean() for w, k in zip((1, 0.5), terms, strict=True))
        np.testing.assert_allclose(scores[:, label], reference_scores(gram, label), atol=3e-3)


@pytest.mark.parametrize("fusion", ["kernels", "scores"])
def test_the_mapped_svm_keeps_weights_and_scores_as_its_kernel_does(parts, data, fusion, monkeypatch):
    svm = Chi2SVM(fusion=fusion, mapped=True)
    scores = scores_of(svm, data)

    def mapped_kernel(first, second=None):
        rows = (
            torch.cat([x.to_dense() for x in chi2_maps(m)], 1)
            for m in (first, first if second is None else second)
        )
        return next(rows) @ next(rows).T

    monkeypatch.setattr(chi2_svm, "additive_chi2", mapped_kernel)
    torch.testing.assert_close(scores, scores_of(Chi2SVM(fusion=fusion), data), atol=3e-3, rtol=0)
    assert sum(values.numel() for values in svm.learnt().values()) == 3 * 24 * (2 * 3 + 3) + 5 + 3
    assert torch.equal(reloaded(svm)(some_clips(data, TEST)), scores)


def test_the_exponential_kernel_averages_scaled_distances(parts, data):
    scores = scores_of(Chi2SVM(kernel="exponential", weights={"unary": 0}), data)

    distances = [-additive_chi2_kernel(part.numpy()) for part in parts[:2]]
    gram = np.exp(-sum(d / (d[TRAIN, TRAIN].sum() / (28 * 27)) for d in distances) / 2)
    np.testing.assert_allclose(scores[:, 1], reference_scores(gram, 1), atol=3e-3)


def test_weight_zero_is_the_same_as_no_such_blocks(data):
    svm = Chi2SVM(weights={"unary": 0})

    assert torch.equal(scores_of(svm, data), scores_of(Chi2SVM(), encoded(*data.blocks[:2])))
    assert not any(name.startswith("support_2") for name in svm.learnt())


def test_score_fusion_averages_the_svms_of_the_terms(data):
    alone = [scores_of(Chi2SVM(weights={other: 0}), data) for other in ("unary", "global")]

    fused = scores_of(Chi2SVM(fusion="scores", weights={"global": 3}), data)

    torch.testing.assert_close(fused, 0.75 * alone[0] + 0.25 * alone[1], atol=3e-3, rtol=0)


@pytest.mark.parametrize("kernel", ["additive", "exponential"])
def test_an_empty_term_favours_no_class(parts, kernel):
    blocks = Block("global/a", parts[0]), Block("other/a", parts[1] * 0)

    fused = scores_of(Chi2SVM(kernel=kernel), encoded(*blocks))

    torch.testing.assert_close(2 * fused, scores_of(Chi2SVM(kernel=kernel), encoded(blocks[0])))


def test_spread_scaling_ignores_what_all_clips_share(parts):
    padded = torch.cat([parts[0], torch.full((40, 1), 9.0)], 1)

    plain, shifted = (
        scores_of(Chi2SVM(scaling="spread", cost=0.1), encoded(Block("a/a", x))) for x in (parts[0], padded)
    )

    torch.testing.assert_close(plain, shifted, atol=5e-3, rtol=0)


@pytest.mark.parametrize("kernel", ["additive", "exponential"])
def test_scores_survive_reloading_batching_and_more_workers(data, kernel):
    svm = Chi2SVM(kernel=kernel)
    scores = scores_of(svm, data)

    assert torch.equal(reloaded(svm)(some_clips(data, TEST)), scores)
    assert torch.equal(scores_of(Chi2SVM(kernel=kernel), data, workers=3), scores)
    torch.testing.assert_close(svm(some_clips(data, slice(30, 31))), scores[2:3])


@pytest.mark.parametrize("scaling", ["diagonal", "spread"])
@pytest.mark.parametrize("kernel", ["additive", "exponential"])
def test_two_classes_with_empty_and_nearly_empty_blocks(kernel, scaling, device):
    labels = LABELS.clamp(max=1)
    rare = histograms(labels, signal=0) * (torch.arange(40) % 29 == 1)[:, None]
    data = encoded(
        Block("global/a", histograms(labels, signal=9).to(device)),
        Block("unary/0", SparseRows.from_dense(rare).to(device), 0),
        Block("unary/1", SparseRows.from_dense(rare * 0).to(device), 1),
    )
    svm = Chi2SVM(kernel=kernel, scaling=scaling, fusion="kernels", weights={"unary": 1})

    assert scores_of(svm, data, labels.to(device)).argmax(1).tolist() == labels[TEST].tolist()
    if scaling == "diagonal":  # the rare term is scaled like the global one, not 28 times as much
        torch.testing.assert_close(svm.dual[0, 1], svm.dual[0, 0])


def test_the_rows_of_a_clip_are_averaged(parts):
    rows = Encoded((Block("a/a", torch.stack(parts[:2], 1).flatten(0, 1)),), torch.arange(80) // 2)
    means = encoded(Block("a/a", (parts[0] + parts[1]) / 2))
    first, second = Chi2SVM(), Chi2SVM()

    first.fit(rows, LABELS)
    second.fit(means, LABELS)

    torch.testing.assert_close(first(rows), second(means))


def test_only_support_rows_are_kept():
    labels = torch.arange(40) % 2
    share = torch.where(labels == 0, 0.1, 0.6) + 0.3 * torch.rand(40)
    svm = Chi2SVM()

    svm.fit(encoded(Block("a/a", torch.stack([share, 1 - share], 1))), labels)

    assert len(svm.support_0) == svm.dual.shape[2] < 20


@pytest.mark.parametrize(
    "settings", [{"kernel": "rbf"}, {"cost": 0}, {"weights": {"pair": -1}}, {"weights": [1]}, {"scaling": ""}]
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError):
        Chi2SVM(**settings)


def test_unusable_data_are_refused(parts, data):
    with pytest.raises(InputError, match="a/b has others"):
        Chi2SVM().fit(encoded(Block("a/b", -parts[0])), LABELS)
    with pytest.raises(InputError, match="global, unary"):
        Chi2SVM(weights={"global": 0, "unary": 0}).fit(data, LABELS)
    with pytest.raises(InputError, match="two classes"):
        Chi2SVM().fit(data, LABELS * 0)
