"""The model as a scikit-learn classifier."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, column_or_1d

from action_mlp._util.errors import VideoError
from action_mlp.cache.filling import fill_cache
from action_mlp.io.inputs import as_videos
from action_mlp.io.video import DEFAULT_FPS
from action_mlp.recognizer import ActionRecognizer


class ActionClassifier(ClassifierMixin, BaseEstimator):
    """For ``cross_val_score``, ``GridSearchCV`` and the like. ``X`` is a list of paths, clips or tensors.

    Features come from the cache, also in ``predict``, so each video is extracted once for all fits.
    Every video gets its best class: none is declined.

    Args:
        pipeline: As in :meth:`ActionRecognizer.from_pipeline`. So too ``overrides``.
        fps: The rate of the videos that have none, such as tensors; by default 25.

    Attributes:
        model_: The fitted :class:`ActionRecognizer`.

    Example:
        >>> ActionClassifier("mds").set_params(flow="dis", codebook__words=50)
        ActionClassifier(overrides=['flow=dis', 'codebook.words=50'], pipeline='mds')
    """

    __metadata_request__fit = {"groups": True}  # noqa: RUF012  # scikit-learn's own spelling

    def __init__(
        self, pipeline: str | None = None, overrides: Sequence[str] = (), *, fps: float | None = None
    ) -> None:
        self.pipeline = pipeline
        self.overrides = overrides
        self.fps = fps

    def set_params(self, **params: Any) -> Self:
        """Any other name is a setting, with ``__`` or ``.`` between its parts, and becomes an override."""
        super().set_params(**{name: params.pop(name) for name in self.get_params().keys() & params.keys()})
        for name, value in params.items():
            start = f"{name.replace('__', '.')}="
            given = [self.overrides] if isinstance(self.overrides, str) else self.overrides
            others = [word for word in given if not word.startswith(start)]
            self.overrides = [*others, start + _as_override(value)]
        return self

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """``groups`` are kept apart in the fit's own inner folds."""
        model = ActionRecognizer.from_pipeline(self.pipeline, self.overrides)
        self.model_ = model.fit(X, column_or_1d(y).tolist(), groups=groups, fps=self.fps)
        self.classes_ = np.array(model.classes)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """A video without usable motion has equal scores, and so gets the first class."""
        best = self._scores(X).argmax(1)
        return self.classes_[best]

    def decision_function(self, X: Any) -> np.ndarray:
        """The scores of :attr:`classes_`; of two classes, the second's lead."""
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    @available_if(lambda self: not hasattr(self, "model_") or self.model_.classifier.gives_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        scores = self._scores(X)
        return scores / scores.sum(1, keepdims=True)  # to 1 in double precision, which log_loss checks

    def _scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        model, videos = self.model_, as_videos(X, self.fps, DEFAULT_FPS)
        filled = fill_cache(model.extraction, videos, model.work, model.device)
        for i, cause in filled.broken.items():
            raise VideoError(videos[i], cause)
        rows = [list(prediction.scores.values()) for prediction in model.predict_features(filled.source)]
        return np.array(rows).reshape(len(videos), len(self.classes_))


def _as_override(value: object) -> str:
    if isinstance(value, list | tuple | np.ndarray):
        return f"[{','.join(map(_as_override, value))}]"
    return "null" if value is None else str(value)
