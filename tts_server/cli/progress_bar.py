"""A book's progress on standard error."""

import sys
from typing import NoReturn

from tqdm import tqdm

from tts_server.books.progress import Progress, Stage

_FORMAT = "{desc:9} {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
_LOG_INTERVAL = 1.0


class ProgressBar(Progress):
    """A line for each stage."""

    def __init__(self) -> None:
        super().__init__()
        self._bar: tqdm[NoReturn] | None = None

    def begin(self, stage: Stage, share: float = 0.0) -> None:
        self.finish()
        super().begin(stage, share)
        interval = 0.1 if sys.stderr.isatty() else _LOG_INTERVAL
        self._bar = tqdm(
            desc=stage.capitalize(), total=1, initial=share, bar_format=_FORMAT, mininterval=interval, miniters=0
        )

    def reach(self, share: float) -> None:
        is_first = self.seconds_left is None
        super().reach(share)
        if self._bar is not None and (seconds := self.seconds_left) is not None:
            self._bar.n = self.share
            self._bar.set_postfix_str(f"{tqdm.format_interval(seconds)} left", refresh=is_first)
            self._bar.update(0)

    def finish(self) -> None:
        self.reach(1.0)
        self.close()

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None
