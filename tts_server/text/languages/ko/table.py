"""Korean words."""

from tts_server.text.languages.common.table import Table, currencies, entries
from tts_server.text.traced import words

TABLE = Table(
    locale="ko",
    decimal_mark=".",
    points={".": "점"},
    # Counters and particles are written right after a number or a unit.
    letter="[A-Za-z]",
    minus="마이너스",
    plus="플러스",
    range_word="에서",
    versus=" 대 ",
    score_cues="스코어|점수|전적",
    fraction="{denominator}분의 {numerator}",
    power="의 {}제곱",
    and_fraction=" 그리고 ",
    date="{year}년 {month}월 {day}일",
    is_year_first=True,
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
    cue_fillers="은|는|이|가",
    symbols=entries(
        "& = 앤드; + = 플러스; = = 은; × = 곱하기; * = 곱하기; ÷ = 나누기; ± = 플러스 마이너스; ~, ≈ = 약; @ = 골뱅이"
    ),
)

NATIVE_COUNTERS = words(
    """개 명 살 시 시간 마리 번 번째 잔 병 권 장 대 가지 곳 군데 사람 달 그릇 켤레 벌 송이 채 척 배 통 판 차례 곡 편
    건 줄 칸 알 자루 그루 조각 봉지 상자 박스 접시 컵 숟가락 스푼 큰술 작은술 바퀴 걸음 끼 쌍 자리 글자 골 경기
    과목 모금 방울 팀 갑 정거장"""
)
"""These count with 한, 두, 세. All others take 일, 이, 삼."""
PARTICLES = words(
    """이 가 은 는 을 를 의 에 와 과 도 만 로 으로 부터 까지 씩 쯤 째 당 나 랑 밖 뿐 보다 처럼 마다 입 예 였 요 라 인
    일 간 경 반 정도 가량 짜리 께 한테 동안 이상 이하 중 다 죠 면 분 치 후 전"""
)
"""How what is written right after a counter can begin. Anything else makes another word: 개월, 달러, 시즌."""
