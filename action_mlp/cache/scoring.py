"""Labelling clips whose features are cached."""

from collections.abc import Sequence

from action_mlp._util.threads import batches, map_threads
from action_mlp.cache.source import FeatureSource
from action_mlp.cache.work import Work
from action_mlp.core.clips import Label
from action_mlp.model.chain import Chain
from action_mlp.model.decision import Prediction


def encodable(chain: Chain, source: FeatureSource) -> FeatureSource:
    for annotator in chain.encoder.annotators:
        source = source.annotated(annotator, keep=chain.encoder.keeps_annotations)
    return source.only(chain.encoder.reads)


def predict_cached(
    chain: Chain, classes: Sequence[Label], source: FeatureSource, work: Work
) -> list[Prediction]:
    source = encodable(chain, source).only({*chain.encoder.reads, *chain.judged_sets})

    def predict(some: Sequence[int]) -> list[Prediction]:
        problems = [source.clips[i].problem for i in some]
        clips = [(source.only(()) if chain.obstacle(source.clips[i].problem) else source)[i] for i in some]
        return chain.decision.predictions(chain.score(clips, problems, decline=True), classes)

    parts = map_threads(predict, batches(range(len(source)), work.batch_size_on(chain.device)), work.workers)
    return [one for part in parts for one in part]
