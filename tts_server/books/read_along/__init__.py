"""Read-along books: an EPUB 3 whose media overlays highlight each sentence while its audio plays.

`writer` encodes the audio and notes when each word begins, as a `Narration`. A child process then runs `assembly`:

    the caller's EPUB, or `own_pages` ─► EpubPage ─► tracing ─► highlights ─► overlays ─► package

Nothing is stored about where a sentence stands on a page. `tracing` finds that out by comparing the two texts, so it
also finds what a redo has changed.
"""
