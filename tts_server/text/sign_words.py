"""The words for signs and emoji that stand in a sentence as words do, in each language that has rules."""

import re
from collections.abc import Mapping
from typing import NamedTuple

_NEVER = "(?!)"


class SignWords(NamedTuple):
    """The names of signs in one language, and the words that show a sign to be meant. A pattern has no groups."""

    names: Mapping[str, str]
    """Each ASCII sign has one. `___` is a blank to fill in, and `~~` is said after struck-out words."""
    nouns: str = _NEVER
    """A pattern for the words for a sign, such as "character"."""
    leads: str = _NEVER
    """A pattern for the articles and verbs that need a noun after them."""
    links: str = _NEVER
    """A pattern for the words that follow a noun and cannot be one."""
    verbs: str = _NEVER
    """A pattern for the verbs that tell what a sign does."""
    denials: str = _NEVER
    """A pattern for the words that say no, beside which a cross adds nothing."""
    loves: Mapping[str, str] = {}
    """What a heart means after each of these words."""
    comma: str = ", "


def _pairs(listing: str) -> dict[str, str]:
    return dict(entry.split(" ", 1) for entry in re.split(r"\s+·\s+", listing))


_BY_LANGUAGE = {
    "en": SignWords(
        _pairs(
            """! exclamation mark · " double quote · # hash · $ dollar · % percent · & ampersand · ' single quote
            · ( open parenthesis · ) close parenthesis · * star · + plus · , comma · - dash · . dot · / slash · : colon
            · ; semicolon · < less than · = equals · > greater than · ? question mark · @ at · [ open bracket
            · \\ backslash · ] close bracket · ^ caret · _ underscore · ` backtick · { open brace · | pipe
            · } close brace · ~ tilde · → arrow · ✓ yes · ✗ no · ☑ checked · ☐ unchecked · ___ blank · ~~ crossed out
            · ⌘ command · ⌥ option · ⇧ shift · ⌃ control · ⌫ delete · ⏎ return · ↵ return · ♂ male · ♀ female
            · ♠ of spades · ♥ of hearts · ♦ of diamonds · ♣ of clubs"""
        ),
        nouns="(?:sign|symbol|character|key|operator|wildcard|prefix|suffix|separator|delimiter|button|mark)s?",
        leads="an?|the|another|each|every|use|uses|using|type|enter|add|put|insert|append|replace|remove|escape|with",
        links="to|for|as|instead|in|at|on|with|before|after|between|when|if|is|was|and|or|but|here|there",
        verbs="means|matches|denotes|represents|indicates|separates|stands for",
        denials=r"\b(?:no|not|never|none|cannot|avoid|stop|wrong|bad|cons|mistakes?|myths?|missing|errors?|fail\w*"
        r"|denied|rejected|cancell?ed|invalid|incorrect|un[a-z]+(?:able|ed)|unable)\b|n['’]t",
        loves=_pairs("i love · we love · they love · he loves · she loves · everyone loves · everybody loves"),
    ),
    "de": SignWords(
        _pairs(
            """! Ausrufezeichen · " Anführungszeichen · # Raute · $ Dollar · % Prozent · & Und-Zeichen · ' Apostroph
            · ( Klammer auf · ) Klammer zu · * Sternchen · + plus · , Komma · - Bindestrich · . Punkt · / Schrägstrich
            · : Doppelpunkt · ; Semikolon · < kleiner als · = gleich · > größer als · ? Fragezeichen · @ at
            · [ eckige Klammer auf · \\ Backslash · ] eckige Klammer zu · ^ Zirkumflex · _ Unterstrich · ` Backtick
            · { geschweifte Klammer auf · | senkrechter Strich · } geschweifte Klammer zu · ~ Tilde · → Pfeil · ✓ ja
            · ✗ nein · ☑ abgehakt · ☐ nicht abgehakt · ★ Sterne · ___ Lücke · ~~ durchgestrichen"""
        ),
        nouns="(?:sonder)?zeichen|symbole?|tasten?|operator(?:en)?|platzhalter",
        leads="eine?|einem|einen|einer|das|dem|mit|verwende|nutze",
        links="als|am|an|für|statt|und|oder|vor|nach|zwischen|zum|ist",
        verbs="bedeutet|steht für|trennt",
        denials=r"\b(?:nein|nicht|nie|kein|fehl|falsch)",
        loves=_pairs("ich liebe · wir lieben"),
    ),
    "es": SignWords(
        _pairs(
            """! signo de exclamación · " comillas · # almohadilla · $ dólar · % por ciento · & et · ' apóstrofo
            · ( abre paréntesis · ) cierra paréntesis · * asterisco · + más · , coma · - guion · . punto · / barra
            · : dos puntos · ; punto y coma · < menor que · = igual · > mayor que · ? signo de interrogación · @ arroba
            · [ abre corchete · \\ barra invertida · ] cierra corchete · ^ circunflejo · _ guion bajo · ` acento grave
            · { abre llave · | barra vertical · } cierra llave · ~ virgulilla · → flecha · ✓ sí · ✗ no · ☑ marcado
            · ☐ sin marcar · ★ estrellas · ___ espacio en blanco · ~~ tachado"""
        ),
        nouns="(?:signo|símbolo|tecla)s?|carácter|caracteres|operador(?:es)?|comodín",
        leads="una?|el|la|con|usa|use|escribe|escriba",
        links="para|como|en|al|y|o|antes|después|entre|es",
        verbs="significa|representa|indica|separa",
        denials=r"\b(?:no|sin|nunca|error|fall\w+|incorrect[oa])\b",
        loves=_pairs("yo amo · te amo · nosotros amamos · nosotras amamos"),
    ),
    "fr": SignWords(
        _pairs(
            """! point d'exclamation · " guillemet · # dièse · $ dollar · % pour cent · & esperluette · ' apostrophe
            · ( parenthèse ouvrante · ) parenthèse fermante · * astérisque · + plus · , virgule · - tiret · . point
            · / barre oblique · : deux-points · ; point-virgule · < inférieur à · = égal · > supérieur à
            · ? point d'interrogation · @ arobase · [ crochet ouvrant · \\ barre oblique inverse · ] crochet fermant
            · ^ accent circonflexe · _ tiret bas · ` accent grave · { accolade ouvrante · | barre verticale
            · } accolade fermante · ~ tilde · → flèche · ✓ oui · ✗ non · ☑ coché · ☐ non coché · ★ étoiles · ___ blanc
            · ~~ barré"""
        ),
        nouns="(?:signe|symbole|caractère|touche|opérateur|joker)s?",
        leads="une?|le|la|avec|utilise|utilisez|tapez",
        links="pour|comme|à|au|et|ou|avant|après|entre|est",
        denials=r"\b(?:non|pas|sans|jamais|aucune?|erreur|échec|échoué)\b",
        loves=_pairs("j aime · je aime · t aime · on aime · nous aimons"),
    ),
    "hi": SignWords(
        _pairs(
            """! विस्मयादिबोधक चिह्न · " उद्धरण चिह्न · # हैश · $ डॉलर · % प्रतिशत · & एम्परसैंड · ' एकल उद्धरण चिह्न
            · ( खुला कोष्ठक · ) बंद कोष्ठक · * तारांकन · + प्लस · , अल्पविराम · - डैश · . बिंदु · / स्लैश · : कोलन
            · ; अर्धविराम · < से कम · = बराबर · > से अधिक · ? प्रश्नचिह्न · @ ऐट · [ खुला बड़ा कोष्ठक · \\ बैकस्लैश
            · ] बंद बड़ा कोष्ठक · ^ कैरेट · _ अंडरस्कोर · ` बैकटिक · { खुला मझला कोष्ठक · | पाइप · } बंद मझला कोष्ठक
            · ~ टिल्ड · → तीर · ✓ हाँ · ✗ नहीं · ☑ चिह्नित · ☐ अचिह्नित · ★ स्टार · ___ रिक्त स्थान · ~~ काटा हुआ"""
        ),
        nouns="चिह्न|चिन्ह|प्रतीक|बटन",
        denials="नहीं|मत |गलत|विफल|त्रुटि",
        loves=_pairs("मैं लव · हम लव · आई लव"),
    ),
    "it": SignWords(
        _pairs(
            """! punto esclamativo · " virgolette · # cancelletto · $ dollaro · % per cento · & e commerciale
            · ' apostrofo · ( parentesi aperta · ) parentesi chiusa · * asterisco · + più · , virgola · - trattino
            · . punto · / barra · : due punti · ; punto e virgola · < minore di · = uguale · > maggiore di
            · ? punto interrogativo · @ chiocciola · [ quadra aperta · \\ barra rovesciata · ] quadra chiusa
            · ^ accento circonflesso · _ trattino basso · ` accento grave · { graffa aperta · | barra verticale
            · } graffa chiusa · ~ tilde · → freccia · ✓ sì · ✗ no · ☑ spuntato · ☐ non spuntato · ★ stelle
            · ___ spazio vuoto · ~~ barrato"""
        ),
        nouns="(?:segn|simbol|tast)[oi]|(?:caratter|operator)[ei]",
        leads="una?|il|la|con|usa|digita",
        links="per|come|in|al|alla|e|o|prima|dopo|tra|è",
        verbs="significa|rappresenta|indica|separa",
        denials=r"\b(?:no|non|senza|mai|errore|fallit\w)\b",
        loves=_pairs("io amo · ti amo · noi amiamo"),
    ),
    "ko": SignWords(
        _pairs(
            """! 느낌표 · " 큰따옴표 · # 샵 · $ 달러 · % 퍼센트 · & 앰퍼샌드 · ' 작은따옴표 · ( 여는 괄호 · ) 닫는 괄호
            · * 별표 · + 플러스 · , 쉼표 · - 하이픈 · . 점 · / 슬래시 · : 콜론 · ; 세미콜론 · < 여는 꺾쇠 · = 등호
            · > 닫는 꺾쇠 · ? 물음표 · @ 골뱅이 · [ 여는 대괄호 · \\ 역슬래시 · ] 닫는 대괄호 · ^ 캐럿 · _ 밑줄
            · ` 백틱 · { 여는 중괄호 · | 세로줄 · } 닫는 중괄호 · ~ 물결표 · → 화살표 · ✓ 예 · ✗ 아니요 · ☑ 체크됨
            · ☐ 체크 안 됨 · ★ 성급 · ___ 빈칸 · ~~ 취소됨"""
        ),
        nouns="(?:기호|문자|버튼|연산자|키)[을를은는이가로와과]?",
        denials="없|않|불가|금지|실패|오류",
        loves=_pairs("나는 사랑해 · 저는 사랑해요 · 우리는 사랑해요 · 너를 사랑해 · 당신을 사랑해요"),
    ),
    "zh": SignWords(
        _pairs(
            """! 感叹号 · " 双引号 · # 井号 · $ 美元符号 · % 百分号 · & 和号 · ' 单引号 · ( 左括号 · ) 右括号 · * 星号
            · + 加号 · , 逗号 · - 连字符 · . 点 · / 斜杠 · : 冒号 · ; 分号 · < 小于号 · = 等号 · > 大于号 · ? 问号
            · @ 艾特 · [ 左方括号 · \\ 反斜杠 · ] 右方括号 · ^ 脱字符 · _ 下划线 · ` 反引号 · { 左花括号 · | 竖线
            · } 右花括号 · ~ 波浪号 · → 箭头 · ✓ 是 · ✗ 否 · ☑ 已勾选 · ☐ 未勾选 · ★ 星 · ___ 空格 · ~~ 已划掉"""
        ),
        nouns="符号|字符|运算符|通配符|键|号",
        denials="[不无没否]|禁止|失败|错误",
        loves=_pairs("我 爱 · 我们 爱 · 我們 愛"),
        comma="，",
    ),
}
_NO_WORDS = SignWords({})


def sign_words(language: str) -> SignWords:
    """The words of a language with a base code such as `de`. One without rules has none, and keeps its signs."""
    return _BY_LANGUAGE.get(language, _NO_WORDS)
