"""The patterns for the start of a numbered caption, such as "Figure 2."."""

import re

_TABLE = r"tab(?:le|leau|elle|ella|ela|la|\.)|cuadro|таблица|[表표]"
_FIGURE = (
    r"fig(?:ure|ura|\.)?|abb(?:ildung|\.)|plate|photo|picture|illustration|image|map|chart|graph|diagram|exhibit|listing"
    r"|algorithm|box|scheme|рис\.|[图圖図]"
)
# A sentence may also start so: "Table 2 shows".
_NUMBER = r" ?(?:[A-Z]?\d{1,3}(?:[.-]\d{1,3})?[a-z]?|[IVXL]{1,6})(?:\Z|[.:](?!\d)| (?![a-z]))"

CAPTION = re.compile(rf"(?![a-z])(?i:{_TABLE}|{_FIGURE}){_NUMBER}")
TABLE_CAPTION = re.compile(rf"(?![a-z])(?i:{_TABLE}){_NUMBER}")
