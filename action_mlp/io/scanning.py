"""Going through several spans of a recording in one pass."""

from collections.abc import Callable, Iterable, Iterator

from action_mlp.core.clips import Piece, Span

_SLACK = 1  # frames; annotation files differ on whether they count from 0 or from 1


def scan_spans[Follower](
    pieces: Iterable[Piece], spans: Iterable[Span], begin: Callable[[Span, Piece], Follower]
) -> Iterator[tuple[Follower, Piece | None, int]]:
    """For each span that a piece reaches into: what ``begin`` made for it, the piece, and its first frame.

    After a span's last piece comes ``None``, unless the recording is too short for it. Reading stops there.
    """
    waiting, begun, at = sorted(set(spans), key=lambda span: -span[0]), dict[Span, Follower](), 0
    for piece in pieces if waiting else ():
        end = at + len(piece)
        while waiting and waiting[-1][0] < end:
            span = waiting.pop()
            begun[span] = begin(span, piece)
        for span in list(begun):
            yield begun[span], piece, at
            if span[1] is not None and span[1] <= end:
                yield begun.pop(span), None, end
        if not waiting and not begun:
            return
        at = end
    yield from ((follower, None, at) for (_, stop), follower in begun.items() if (stop or 0) <= at + _SLACK)
