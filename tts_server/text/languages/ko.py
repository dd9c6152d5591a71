"""The words and grammar with which Korean is spelled out.

Its grammar chooses native or Sino-Korean numbers, as the counter after them demands.
"""

import re
from collections.abc import Iterator

from tts_server.text.languages.common.language import ClockTime, Language
from tts_server.text.languages.common.notation import FRACTION_SLASH, START
from tts_server.text.languages.common.table import Cues, Table, currencies, entries
from tts_server.text.patterns import HANGUL, Match, any_of, followed_by, preceded_by, words
from tts_server.text.traced import Rule, rule, swap

_TABLE = Table(
    locale="ko",
    decimal_mark=".",
    points={".": "점"},
    # Counters and particles are written right after a number or a unit.
    letter="[A-Za-z]",
    minus="마이너스",
    subtract="빼기",
    plus="플러스",
    sum_cues=Cues(after="[은는] 얼마"),
    absolute="절댓값 {}",
    factorial=" 팩토리얼",
    range_word="에서",
    range_cues="약|대략",
    versus=" 대 ",
    score_cues="스코어|점수|전적",
    score_endings="으?로 ?(?:이[겼기긴]|승리|졌|패|꺾)",
    ratio_cues=Cues(
        "(?:비율|축척|배율|스케일|희석|경쟁률|확률)[^0-9]{0,8}", "[^0-9]{0,8}(?:비율|축척|스케일|희석|섞|모형)"
    ),
    verse_cues="복음|창세기|시편|로마서|[전후]서|계시록",
    out_of="{scale} 중 {score}",
    rating_cues=Cues("(?:평점|점수|별점)[^0-9]{0,4}", "점|문제|페이지|단계"),
    fraction_cues=Cues("의|약", "[이가을를의만]|정도|이[상하]|수준|가량|인치"),
    fraction="{denominator}분의 {numerator}",
    power="의 {}제곱",
    and_fraction=" 그리고 ",
    date="{year}년 {month}월 {day}일",
    is_year_first=True,
    expiry_cues=Cues("(?:유효 ?기간|만료|카드)[^0-9]{0,8}"),
    time_cues="오[전후]|새벽|밤|낮",
    clock_cues=Cues("오늘|내일|지금|시[간각][은이:]?", "에|부터|까지|쯤|경"),
    duration_cues=f"[{HANGUL}]",
    units=entries(
        """% = 퍼센트; %p, %P = 퍼센트포인트; °, °C = 도; °F = 화씨 {}도; km = 킬로미터; m = 미터; cm = 센티미터
        mm = 밀리미터; nm = 나노미터; km², km2 = 제곱킬로미터; m², m2 = 제곱미터; m³, m3 = 세제곱미터; ha = 헥타르
        l, L, ℓ = 리터; ml, mL = 밀리리터; cc = 시시; t = 톤; kg = 킬로그램; g = 그램; mg = 밀리그램
        µg = 마이크로그램; h = 시간; min = 분; s = 초; ms = 밀리초; km/h = 시속 {} 킬로미터; m/s = 초속 {} 미터
        W = 와트; kW = 킬로와트; MW = 메가와트; V = 볼트; kWh = 킬로와트시; mAh = 밀리암페어시; dB = 데시벨
        kcal = 킬로칼로리; Hz = 헤르츠; MHz = 메가헤르츠; GHz = 기가헤르츠; KB = 킬로바이트; MB = 메가바이트
        GB = 기가바이트; TB = 테라바이트"""
    ),
    currencies=currencies(
        """₩, KRW = 원; $, US$, USD = 달러, 센트; €, EUR = 유로, 센트; £, GBP = 파운드, 펜스; ¥, JPY = 엔; CNY = 위안
        ₹, INR = 루피"""
    ),
    scales={scale: scale for scale in ("천", "만", "백만", "천만", "억", "조")},
    per="퍼",
    code_cues=r"\w*(?:번호|코드)|전화|팩스|연락처|휴대폰|내선|[끝뒷]자리|PIN|OTP",
    series_labels="제|챕터|에피소드|파트",
    repeat_cues="다시(?: 한 ?번)?(?: 말씀드리[면겠]\\w*)?|반복합니다",
    cue_fillers="은|는|이|가",
    star="점",
    symbols=entries(
        """& = 앤드; + = 플러스; = = 은; × = 곱하기; * = 곱하기; ÷ = 나누기; ± = 플러스 마이너스; ~, ≈ = 약; @ = 골뱅이
        < = 작다; > = 크다; ≤ = 작거나 같다; ≥ = 크거나 같다; ≠ = 같지 않다; √ = 루트; ∞ = 무한대"""
    ),
)

_NATIVE_COUNTERS = words(
    """개 명 살 시 시간 마리 번 번째 잔 병 권 장 대 가지 곳 군데 사람 달 그릇 켤레 벌 송이 채 척 배 통 판 차례 곡 편
    건 줄 칸 알 자루 그루 조각 봉지 상자 박스 접시 컵 숟가락 스푼 큰술 작은술 바퀴 걸음 끼 쌍 자리 글자 골 경기
    과목 모금 방울 팀 갑 정거장"""
)
"""Counters that take 한, 두, 세. All others take 일, 이, 삼."""
_PARTICLES = words(
    """이 가 은 는 을 를 의 에 와 과 도 만 로 으로 부터 까지 씩 쯤 째 당 나 랑 밖 뿐 보다 처럼 마다 입 예 였 요 라 인
    일 간 경 반 정도 가량 짜리 께 한테 동안 이상 이하 중 다 죠 면 분 치 후 전"""
)
"""The syllables that may follow a counter directly. Anything else makes another word: 개월, 달러, 시즌."""


_COUNTER = re.compile(rf" ?({any_of(_NATIVE_COUNTERS)})(?=[^{HANGUL}]|\Z|{any_of(_PARTICLES)})")
_NUMBERED_THINGS = (
    " ?(?:출구|버스|홀|게이트|창구|문제|채널|국도|트랙|테이블|좌석|방|선수|타자|고객|손님|승강장|플랫폼"
    "|[을를] (?:누|눌|선택)|입니다|이에요)"
)
_REPEATED_IN_RANGES = re.compile(rf" ?([십백천]?[만억조]|[십백천]|[월년일]|분(?!의))|{_COUNTER.pattern}")
_WEEKDAY = "[월화수목금토일](?:요일)?"
_ENDS_IN_A_VOWEL = "[2459]|(?![lmnr])[a-z]"
_MONTHS = {6: "유", 10: "시"}


class Korean(Language):
    """The grammar of Korean numbers."""

    def own_rules(self) -> Iterator[Rule]:
        yield swap(r"(?<=[0-9]일)\.", "", needs=r"일\.")  # what is left of 2024. 3. 5.
        yield swap(f"(?<=[1-4])[/{FRACTION_SLASH}]4(?=분기)", "사", needs="4분기")  # a quarter of the year
        yield swap(f"(?<![{HANGUL}])({_WEEKDAY}) ?~ ?(?={_WEEKDAY})", r"\1에서 ", needs="~")
        yield swap(
            r"(?:^|(?<=[은는:] )|(?<=\())~ ?((?:[0-9]+월 ?)?[0-9]+[일시])(?:까지|(?![간후]| ?[0-9]))",
            r"\1까지",
            needs="~",
        )
        yield rule("(?<=[0-9a-z]) ?= ?", needs="=")(
            lambda match: "는 " if preceded_by(match, _ENDS_IN_A_VOWEL) else "은 "
        )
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

    def time(self, clock: ClockTime, match: Match) -> str:
        return f"{clock.hour}시 {clock.minute}분" if clock.minute else f"{clock.hour}시"

    def _is_native(self, value: int, counter: Match) -> bool:
        if not 0 < value < 100 or preceded_by(counter, "(?:제 ?|분의 |[A-Za-z])[0-9]+"):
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


VARIANTS = {"": Korean(_TABLE)}
