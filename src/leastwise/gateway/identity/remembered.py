"""What is known of the tokens that were last checked, in bounded memory."""

from collections import OrderedDict

TOKENS_REMEMBERED = 10_000


class Remembered[T](OrderedDict[str, T]):
    """By digest, so that it holds no token, and a long one takes no more room."""

    def keep(self, digest: str, known: T) -> None:
        self[digest] = known
        self.move_to_end(digest)
        if len(self) > TOKENS_REMEMBERED:
            self.popitem(last=False)
