import pytest
from hypothesis import given
from hypothesis import strategies as st

from testbed.miniature.layout import CODEBOOK_SIZE, END_OF_AI, FIRST_AUDIO, START_OF_SPEECH, audio_ids
from tts_server.engines.orpheus.frames import FrameAssembler
from tts_server.engines.orpheus.profiles.catalog import ORPHEUS

END_OF_AUDIO = 156_938
FRAMES = [(0, 4095, 0, 1, 4095, 2, 0), (10, 11, 12, 13, 14, 15, 16), (4095, 0, 22, 23, 24, 25, 4095)]
IDS = audio_ids(FRAMES)


def assemble(ids, piece=1):
    drops = []
    assembler = FrameAssembler(ORPHEUS.ids, lambda: drops.append(1))
    frames = [frame for start in range(0, len(ids), piece) for frame in assembler.feed(ids[start : start + piece])]
    assembler.finish()
    return frames, len(drops)


def stray(slot):
    return FIRST_AUDIO + slot * CODEBOOK_SIZE + 99


def without(index):
    return FRAMES[:index] + FRAMES[index + 1 :]


@pytest.mark.parametrize("piece", [1, 3, 20])
def test_the_lowest_and_highest_codes_survive_any_grouping(piece):
    assert assemble(IDS, piece) == (FRAMES, 0)


def test_a_frame_from_the_real_model():
    ids = [129033, 135879, 136723, 143668, 147352, 149813, 153183]
    assert assemble(ids) == ([(767, 3517, 265, 3114, 2702, 1067, 341)], 0)


def test_a_wrong_or_missing_token_costs_its_own_frame_and_is_counted_once():
    for place in range(len(IDS)):
        wrong = [[stray(slot)] for slot in range(7) if slot != place % 7]
        for replacement in [*wrong, [], [42], [END_OF_AUDIO]]:
            assert assemble(IDS[:place] + replacement + IDS[place + 1 :]) == (without(place // 7), 1)


def test_an_extra_token_costs_at_most_one_frame():
    for place in range(len(IDS)):
        for slot in set(range(7)) - {place % 7, (place - 1) % 7}:
            expected = (without(place // 7), 1) if place % 7 else (FRAMES, 0)
            assert assemble([*IDS[:place], stray(slot), *IDS[place:]]) == expected


@pytest.mark.parametrize("length", range(1, 7))
def test_an_incomplete_last_frame_is_counted(length):
    assert assemble(IDS[: 14 + length]) == (FRAMES[:2], 1)


def test_two_broken_frames_are_not_joined_into_one():
    assert assemble([*IDS[:3], stray(6), *IDS[4:7], stray(5), *IDS[8:]]) == (FRAMES[2:], 2)


def test_ids_that_are_not_audio_are_passed_over():
    assert assemble([START_OF_SPEECH, *IDS[:9], 42, *IDS[9:], END_OF_AI]) == (FRAMES, 0)


@given(st.lists(st.integers(0, END_OF_AUDIO + 10) | st.integers(0, 6).map(stray), max_size=30), st.integers(1, 20))
def test_whole_frames_after_any_noise_are_kept(noise, piece):
    frames, _ = assemble(noise + IDS, piece)
    assert frames[-3:] == FRAMES
