"""Mandarin words, in simplified characters."""

from tts_server.text.languages.common.table import Table, currencies, entries

TO_TRADITIONAL = str.maketrans(
    "万亿两点负号码电话验证编单订线账户邮机传拨为个只张条辆间层楼种双对块岁时钟周场项"
    "节门页队组级轮颗头笔吨顷摄华兹欧镑韩卢币于约胜败热车类处历长后数样压",
    "萬億兩點負號碼電話驗證編單訂線賬戶郵機傳撥為個隻張條輛間層樓種雙對塊歲時鐘週場項"
    "節門頁隊組級輪顆頭筆噸頃攝華茲歐鎊韓盧幣於約勝敗熱車類處歷長後數樣壓",
)
"""Of the characters that the rules say or look for."""


def either_script(pattern: str) -> str:
    return f"(?:{pattern}|{pattern.translate(TO_TRADITIONAL)})"


TABLE = Table(
    locale="zh",
    decimal_mark=".",
    points={".": "点"},
    space="",
    pause="，",
    letter="[A-Za-z]",
    minus="负",
    plus="加",
    range_word="到",
    versus="比",
    score_cues=either_script("比分|战胜|击败|以(?=[0-9])"),
    fraction="{denominator}分之{numerator}",
    power="的{}次方",
    and_fraction="又",
    date="{year}年{month}月{day}日",
    is_year_first=True,
    units=entries(
        """% = 百分之{}; ‰ = 千分之{}; ° = 度; °C = 摄氏度; °F = 华氏度; km = 公里; m = 米; cm = 厘米; mm = 毫米
        nm = 纳米; km², km2 = 平方公里; m², m2 = 平方米; cm², cm2 = 平方厘米; m³, m3 = 立方米; ha = 公顷; L = 升
        ml, mL = 毫升; t = 吨; kg = 公斤; g = 克; mg = 毫克; µg = 微克; h = 小时; min = 分钟; s = 秒; ms = 毫秒
        km/h = 公里每小时; W = 瓦; kW = 千瓦; MW = 兆瓦; kWh = 千瓦时; mAh = 毫安时; V = 伏; dB = 分贝
        kcal = 千卡; Hz = 赫兹; MHz = 兆赫; GHz = 吉赫"""
    ),
    currencies=currencies(
        """¥, RMB, CNY = 元; $, US$, USD = 美元; €, EUR = 欧元; £, GBP = 英镑; HK$, HKD = 港元; NT$, TWD = 新台币
        JPY = 日元; ₩, KRW = 韩元; ₹, INR = 卢比"""
    ),
    scales={scale: scale for scale in ("千", "万", "百万", "千万", "亿", "万亿", "萬", "百萬", "千萬", "億", "兆")},
    per="每",
    code_cues=either_script(
        "[号密证件编代]码|电话|手机|热线|传真|分机|拨打?|致电|邮编|[单编账卡尾工学机房间]号|PIN|QQ|ID"
    ),
    labels=either_script("订单|号"),
    cue_fillers=either_script("是|为|号|码|[0-9-]{3,20}+[或、]"),
    symbols=entries("& = 和; + = 加; = = 等于; × = 乘; * = 乘; ÷ = 除以; ± = 正负; ~, ≈ = 约; < = 小于; > = 大于"),
)
