"""The words and grammar with which Mandarin is spelled out.

Its grammar covers 两 before a measure word, years and codes digit by digit, and 零下 for a frost.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from tts_server.text.languages.common.language import ClockTime, Language
from tts_server.text.languages.common.notation import END, START, YEAR
from tts_server.text.languages.common.table import Cues, Currency, Table, currencies, entries
from tts_server.text.patterns import HAN, Match, followed_by, preceded_by
from tts_server.text.traced import Rule, rule, swap

_TO_TRADITIONAL = str.maketrans(
    "万亿两点负号码电话验证编单订线账户邮机传拨为个只张条辆间层楼种双对块岁时钟周场项"
    "节门页队组级轮颗头笔吨顷摄华兹欧镑韩卢币于约胜败热车类处历长后数样压减绝阶无穷杠释兑评题说复从达额余",
    "萬億兩點負號碼電話驗證編單訂線賬戶郵機傳撥為個隻張條輛間層樓種雙對塊歲時鐘週場項"
    "節門頁隊組級輪顆頭筆噸頃攝華茲歐鎊韓盧幣於約勝敗熱車類處歷長後數樣壓減絕階無窮槓釋兌評題說複從達額餘",
)
"""Only the characters that the rules say or look for."""


def _either_script(pattern: str) -> str:
    return f"(?:{pattern}|{pattern.translate(_TO_TRADITIONAL)})"


_TABLE = Table(
    locale="zh",
    decimal_mark=".",
    points={".": "点"},
    space="",
    pause="，",
    letter="[A-Za-z]",
    minus="负",
    subtract="减",
    plus="加",
    sum_cues=Cues("[计計]算", "等[于於]|是多少"),
    absolute="{}的绝对值",
    factorial="的阶乘",
    range_word="到",
    range_cues=_either_script("[从约有]|范围[为是]?"),
    versus="比",
    score_cues=_either_script("比分|战胜|击败|(?<![可所])以(?![^0-9])"),
    score_endings="[获獲战戰取险險大完][胜勝]|[击擊][败敗]|[领領]先|不[敌敵]",
    ratio_cues=Cues(
        _either_script("(?:比例|比率|[配之]比|稀释|模型|概率|赔率)[^0-9，。]{0,8}|按照?"),
        _either_script("[^0-9，。]{0,6}(?:比例|稀释|模型|混合|兑|配比)"),
    ),
    verse_cues="福音|[创創]世[记記]|[诗詩]篇|[马馬][书書]",
    out_of="{score}斜杠{scale}",
    rating_cues=Cues(_either_script("(?:评分|得分|打分|考了)[^0-9，。]{0,4}"), _either_script("分(?!钟)|颗?星|道?题")),
    fraction_cues=Cues(_either_script("[占佔约有达了为是于近过]"), "的|以[上下]|左右|英寸"),
    fraction="{denominator}分之{numerator}",
    power="的{}次方",
    and_fraction="又",
    date="{year}年{month}月{day}日",
    is_year_first=True,
    expiry_cues=Cues("(?:有效期|到期|[过過]期|卡)[^0-9，。]{0,6}", "到期|[过過]期"),
    time_cues="[上中下]午|凌晨|[早晚]上",
    clock_cues=Cues(
        _either_script("[今明昨][天晚]|时间[是为]?|在是?|于"),
        _either_script("[开開][始会會]|[见見到]|[结結]束|出[发發]|左右|[前后分]"),
    ),
    duration_cues=f"[{HAN}：，]",
    units=entries(
        """% = 百分之{}; ‰ = 千分之{}; ° = 度; °C = 摄氏度; °F = 华氏度; km = 公里; m = 米; cm = 厘米; mm = 毫米
        nm = 纳米; km², km2 = 平方公里; m², m2 = 平方米; cm², cm2 = 平方厘米; m³, m3 = 立方米; ha = 公顷; L = 升
        ml, mL = 毫升; t = 吨; kg = 公斤; g = 克; mg = 毫克; µg = 微克; h = 小时; min = 分钟; s = 秒; ms = 毫秒
        km/h = 公里每小时; kW = 千瓦; MW = 兆瓦; kWh = 千瓦时; mAh = 毫安时; V = 伏; dB = 分贝
        kcal = 千卡; Hz = 赫兹; MHz = 兆赫; GHz = 吉赫"""
    ),
    currencies=currencies(
        """¥, RMB, CNY = 元; $, US$, USD = 美元; €, EUR = 欧元; £, GBP = 英镑; HK$, HKD = 港元; NT$, TWD = 新台币
        JPY = 日元; ₩, KRW = 韩元; ₹, INR = 卢比"""
    ),
    scales={scale: scale for scale in ("千", "万", "百万", "千万", "亿", "万亿", "萬", "百萬", "千萬", "億", "兆")},
    per="每",
    code_cues=_either_script(
        "[号密证件编代]码|电话|手机|热线|传真|分机|拨打?|致电|邮编|[单编账卡尾工学机房间]号|PIN|QQ|ID"
    ),
    labels=_either_script("订单|号"),
    series_labels="第",
    repeat_cues=_either_script("(?:再说|重复)一[遍次]|重复"),
    cue_fillers=_either_script("是|为|号|码|[0-9-]{3,20}+[或、]"),
    star="星",
    symbols=entries(
        """& = 和; + = 加; = = 等于; × = 乘; * = 乘; ÷ = 除以; ± = 正负; ~, ≈ = 约; < = 小于; > = 大于
        ≤ = 小于等于; ≥ = 大于等于; ≠ = 不等于; √ = 根号; ∞ = 无穷大"""
    ),
)


_MEASURE_WORD = _either_script(
    "[个位名人口只条张本辆台部件间家所座种类双对份杯瓶碗盒箱包袋块元角毛岁天周年点次遍场项节门首篇句颗棵头匹把支根片套批组队轮笔处倍成"
    "米克吨斤升秒度瓦伏千万亿百]|小时|分|公[里斤顷]|[厘毫][米克升秒]|平方|立方|[美欧日港韩]元|英镑|摄氏"
)
_NO_MEASURE_WORD = _either_script("年级|分之|次方")
_DURATION = "(?!前[后後])" + _either_script("[多前]|[以之][前久]|的?历史|文明|来")
_ROOM_OR_SERVICE = START + _either_script("[0-9]{3,4}(?=室|房间?|号房|次(?:列车|航班)|航班)")
_COUNTS_NOTHING = f"(?!{_MEASURE_WORD}|[多余餘左以户戶例起票字册冊株枚架艘款份亩畝里人和与與或到至])[{HAN}]"
_YEAR_WORD = _either_script("[学财赛]?[年季届]")
_YI = 10**8


class Mandarin(Language):
    """The grammar of Mandarin numbers, in simplified characters."""

    def own_rules(self) -> Iterator[Rule]:
        degrees = r"[0-9.]+(?:[~～到至]-?[0-9.]+)? ?(?:°C|度|[摄攝]氏)"
        yield swap(r"(?<=[0-9C度]) ?[~～] ?(?=[-−][0-9])", "到", needs="[~～]")
        yield swap(rf"(?<![0-9A-Za-z°度])[-−－](?={degrees})", "零下", needs="[-−－][0-9]")
        yield swap(r"(?<=[为為是到至于於了得差值额額达達约約和与與从從])[-－](?=[0-9])", "负", needs="[-－][0-9]")
        yield swap(r"(?<=[0-9])—(?=[0-9])", "-", needs="—")
        yield swap(rf"(?<=[{HAN}]) (?=[0-9$¥€£])|(?<=[0-9%]) (?=[{HAN}])", "", needs=" ")  # 有 2 本
        yield swap("(?<=[0-9]) ([+=×÷<>]) (?=[0-9])", r"\1", needs=" [+=×÷<>] ")
        yield rule(f"{START}({YEAR})[-–—~～/到至]({YEAR}|[0-9]{{2}}){END}", needs=YEAR)(self._years)
        yield swap("(?<=[周週期][一二三四五六日]) ?[-–~～] ?(?=[周週星])", "到", needs="[-–~～]")
        yield rule(_ROOM_OR_SERVICE, needs="[室房航次]")(lambda match: self.code(match[0], match))

    def cardinal(self, value: int) -> str:
        return self._spell(value, "cardinal")

    def quantity(self, value: int, match: Match) -> str:
        if self._is_year(value, match):
            return self.digits(match[0])
        if preceded_by(match, "第|分之|[A-Za-z]|分之[0-9.]+到"):
            return self.cardinal(value)
        is_counting = followed_by(match, rf"(?:[到至或][0-9]+)?(?!{_NO_MEASURE_WORD}){_MEASURE_WORD}")
        if value == 2 and (not is_counting or (preceded_by(match, "[点點时時]") and followed_by(match, "分"))):
            return self.cardinal(value)
        # 两百 and 二百 are both right, but 两千 and 两万 are far more usual.
        return self.cardinal(value) if 2 < value < 1000 else self._spell(value, "cardinal-alternate2")

    def code(self, written: str, match: Match) -> str:
        return self.digits(written).replace("一", "幺")

    def time(self, clock: ClockTime, match: Match) -> str:
        hour = self._spell(clock.hour, "cardinal-alternate2") + "点"
        return f"{hour}{'零' if clock.minute < 10 else ''}{self.cardinal(clock.minute)}分" if clock.minute else hour

    def fraction(self, numerator: int, denominator: int, match: Match) -> str:
        return f"{self.cardinal(denominator)}分之{self.cardinal(numerator)}"

    def follows(self, match: Match, pattern: str) -> bool:
        return preceded_by(match, rf"(?i:{pattern}) ?")

    def _years(self, match: Match) -> str | None:
        first, last = match.groups()
        are_close = 0 < int(last) - int(first) < 100 and not followed_by(match, f"{_MEASURE_WORD}|-")
        is_period = followed_by(match, _YEAR_WORD) or (are_close and not preceded_by(match, "[0-9]-"))
        return f"{self.digits(first)}到{self.digits(last)}" if is_period else None

    def _is_year(self, value: int, match: Match) -> bool:
        if not (1000 <= value < 2200 and match[0].isdecimal()):
            return False
        if 1900 < value < 2040 and value != 2000 and followed_by(match, _COUNTS_NOTHING):
            return True  # 2008北京奥运会
        has_passed = preceded_by(match, "[了过過有达達近约約]") or followed_by(match, f"年{_DURATION}")
        is_duration = value % 100 == 0 and has_passed and not preceded_by(match, "[在于於]|到了")
        return followed_by(match, f"(?:[和与與、][0-9]{{4}})*{_YEAR_WORD}") and not is_duration

    def _spell(self, value: int, style: str) -> str:
        """The library has 兆 for 万亿, and leaves out the 零 of 一亿零十万."""
        if value < _YI:
            return self.spell(value, style)
        high, low = divmod(value, _YI)
        rest = re.sub("^十", "一十", self.spell(low, "cardinal")) if low else ""
        return f"{self.spell(high, style)}亿{'零' if 0 < low < _YI // 10 else ''}{rest}"


class TraditionalMandarin(Mandarin):
    """Mandarin in traditional characters."""

    def regional_spelling(self, spoken: str) -> str:
        return spoken.translate(_TO_TRADITIONAL)


_LOCAL_DOLLAR = replace(_TABLE, currencies={**_TABLE.currencies, "$": Currency("元")})
VARIANTS = {
    **dict.fromkeys(("", "hans"), Mandarin(_TABLE)),
    **dict.fromkeys(("hant", "tw", "hk", "mo"), TraditionalMandarin(_LOCAL_DOLLAR)),
}
