"""Long texts that are spoken a segment at a time and kept, so that they can be resumed and mended.

Jobs, `say` and Python all take this path, which `builder.BookBuilder.build` runs:

    Document ─► split ─► script ─► Narrator ─► Recordings ─► write_audio ─► export

Each line of a script has a key, the digest of all that decides its samples. Only a line whose key has no recording is
spoken. That one rule resumes after a crash, follows an edit, and redoes a sentence.

No recording is deleted, so every take can come back. A job changes its stored script by `redo`. `say` and Python split
the user's file anew in each run, and `kept_takes` lays their redos over that.

For the format epub, `write_audio` hands over to `read_along`, which puts the audio into a book with pages.

A text of which nothing is to be kept needs no script: `saving` writes its utterance straight to a file.
"""
