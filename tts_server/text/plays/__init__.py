"""The rules that tell who speaks in a play, a screenplay or an interview.

`labels.py` reads the name that opens a speech, and `cast.py` gives it a voice. For a manuscript, `speeches.py` decides
which labels are real and `turns.py` how far each speech goes. `split/markup/speakers.py` applies all this to the text.
"""
