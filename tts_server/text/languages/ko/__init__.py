"""Korean: native or Sino-Korean numbers, as the counter after them demands."""

import re
from collections.abc import Iterator

from tts_server.text.languages.common.language import Clock, Language
from tts_server.text.languages.common.notation import START
from tts_server.text.languages.ko.table import NATIVE_COUNTERS, PARTICLES, TABLE
from tts_server.text.scripts import HANGUL
from tts_server.text.traced import Match, Rule, any_of, followed_by, preceded_by, rule, swap

_COUNTER = re.compile(rf" ?({any_of(NATIVE_COUNTERS)})(?=[^{HANGUL}]|\Z|{any_of(PARTICLES)})")
_NUMBERED_THINGS = (
    " ?(?:출구|버스|홀|게이트|창구|문제|채널|국도|트랙|테이블|좌석|방|선수|타자|고객|손님|승강장|플랫폼"
    "|[을를] (?:누|눌|선택)|입니다|이에요)"
)
_REPEATED_IN_RANGES = re.compile(rf" ?([만억조]|[월년일분])|{_COUNTER.pattern}")
_MONTHS = {6: "유", 10: "시"}


class Korean(Language):
    def own_rules(self) -> Iterator[Rule]:
        yield swap(r"(?<=[0-9]일)\.", "", needs=r"일\.")  # what is left of 2024. 3. 5.
        yield swap(r"(?<![0-9.])0(?=[1-9][월일시분초])", "", needs="0[1-9]")  # 03월
        yield swap(r"(?<![0-9A-Za-z°도])[-−](?=[0-9.]+(?:~-?[0-9.]+)? ?(?:°C|도))", "영하 ", needs="[-−][0-9]")
        yield swap(r"(?<=[0-9C도]) ?~ ?(?=영하)", "에서 ", needs="~")
        yield swap("(?<=[0-9][년월일시])(?=[0-9])", " ", needs="[년월일시][0-9]")
        yield swap(r"(?<=[0-9])대(?=[0-9])", " 대 ", needs="대[0-9]")  # a score: 2대1
        yield rule(
            rf"{START}11[0-9](?=에 (?:신고|전화|연락)|[으]?로 (?:신고|전화|연락)| ?(?:신고|구급|구조))", needs="11"
        )(lambda match: self.digits(match[0]))

    def finishing_rules(self) -> Iterator[Rule]:
        @rule(r" 에서 ", needs=" 에서 ")
        def range_particle(match: Match) -> str:
            """It is written on its word, and "3~4개" is said as "3개에서 4개"."""
            high = re.match("[0-9][0-9.,]*", match.string[match.end() : match.end() + 20])
            counter = high and _REPEATED_IN_RANGES.match(match.string, match.end() + high.end())
            return (counter[0].strip() if counter and preceded_by(match, "[0-9]") else "") + "에서 "

        yield range_particle

    def cardinal(self, value: int) -> str:
        return self.spell(value, "cardinal-sinokorean")

    def quantity(self, value: int, match: Match) -> str:
        if value in _MONTHS and followed_by(match, "월"):
            return _MONTHS[value]
        if (
            value == 1
            and followed_by(match, "[십백천만]+ ?(?:[0-9원명개건여]|달러)")
            and not preceded_by(match, "[억조] ?")
        ):
            return ""
        counter = _COUNTER.match(match.string, match.end())
        if counter is None:
            return self.cardinal(value)
        space = "" if counter[0][0] == " " else " "
        if not self._is_native(value, counter):
            return self.cardinal(value) + space
        is_first = value == 1 and counter[1] == "번째"
        return ("첫" if is_first else self.spell(value, "cardinal-native-attributive")) + space

    def digits(self, written: str) -> str:
        return "".join([self.cardinal(int(digit)) for digit in written])

    def code(self, written: str, match: Match) -> str:
        return self.digits(written).replace("영", "공")

    def time(self, clock: Clock, match: Match) -> str:
        return f"{clock.hour}시 {clock.minute}분" if clock.minute else f"{clock.hour}시"

    def _is_native(self, value: int, counter: Match) -> bool:
        if not 0 < value < 100 or preceded_by(counter, "(?:제 ?|[A-Za-z])[0-9]+"):
            return False
        match counter[1]:
            case "시":
                return value <= 12
            case "시간":
                return value != 24
            case "대" if counter[0] == " 대" and followed_by(counter, " [0-9]"):  # a score
                return False
            case "대" if followed_by(counter, " ?(?:기업|은행|도시|대통령|국회|총선|요소|과제)"):  # a rank
                return False
            case "대":  # 20대 are people in their twenties
                return value % 10 != 0 or preceded_by(counter, r"(?:차|차량|버스|트럭|컴퓨터|기)[이가을를]? [0-9]+")
            case "번":
                return not followed_by(counter, _NUMBERED_THINGS)
        return True


VARIANTS = {"": Korean(TABLE)}
