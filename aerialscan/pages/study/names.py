"""Finding the field of a city's own file that holds its names for streets, lots or zones."""

import re
from collections.abc import Sequence

import pandas

from aerialscan.analysis.inputs.fields import field_named

_NAME_WORDS = re.compile(
    r"name|label|title|street|road|stra(ss|ß)e|straat|calle|ulica|katu|gata|district|neighbo|ward|bezirk"
    r"|naam|navn|namn|nimi|nazwa|nazev|libelle|denomin"
    r"|(?<![a-z])(nom|nome|nombre|rue|rua|voie|via|vej|nm)(?![a-z])"
)
_OTHER_WORDS = re.compile(
    r"type|class|kind|categor|status|owner|user|edit|creat|source|surface|suffix|prefix|juris|county|city"
    r"|cross|alias|from|(?<![a-z])(to|alt|old|dir|typ|art|file|layer|note|notes|comment|tostreet)(?![a-z])"
)
_CODE_WORDS = re.compile(r"id$|code|number|tract|(?<![a-z])(id|no|nr|num|ref|key)(?![a-z])")
_WORDS = re.compile(r"(?=.*[^\W\d_]{2})[^_{}@:]+")
"""At least two letters in a row, and none of the signs of keys, addresses and times."""
_LONGEST_CODE, _LONGEST_NAME = 20, 80
_MOST_ROWS_A_NAME, _MOST_ROWS_JUDGED = 40, 5000


def name_field(own: pandas.DataFrame, asked: Sequence[str], accept_codes: bool = False) -> str | None:
    """The first of the fields asked for that is there, or else the one that looks most like names.

    A field whose own name says so comes first, in any of several languages. Failing that, its values must
    be proper names. Among equals the most telling wins, so that "Appian Way" is preferred to "Appian".
    """
    for wanted in asked:
        if field := field_named(list(own), wanted):
            return field
    sample = own.iloc[:: len(own) // _MOST_ROWS_JUDGED + 1]
    ranks = {field: _rank(field, texts(sample[field]), accept_codes) for field in own}
    return max((field for field in own if ranks[field][0]), key=ranks.__getitem__, default=None)


def texts(values: pandas.Series) -> pandas.Series:
    """As single lines, and empty for null. District 7 is not 7.0."""
    words = values.convert_dtypes().astype("string").fillna("").astype(object)
    return words.map(lambda text: " ".join(text.split())).astype(object)


def shortened(name: str, longest: int = _LONGEST_NAME) -> str:
    return name if len(name) <= longest else name[: longest - 1] + "…"


def _rank(field: str, values: pandas.Series, accept_codes: bool) -> tuple[int, int, int, float]:
    given = values[values != ""]
    distinct = given.drop_duplicates()
    if given.empty or _OTHER_WORDS.search(field):
        return (0, 0, 0, 0)
    are_words = distinct.map(lambda text: bool(_WORDS.fullmatch(text))).mean() > 0.5
    is_code, mean_length = bool(_CODE_WORDS.search(field)), float(given.map(len).mean())
    if _NAME_WORDS.search(field) and not is_code and (are_words or field == "name"):
        likeness = 3
    elif are_words and not is_code and _are_proper_names(distinct, len(given), len(values)):
        likeness = 2
    else:
        tells_rows_apart = len(distinct) == len(values) and mean_length <= _LONGEST_CODE
        likeness = int(accept_codes and tells_rows_apart and (is_code or bool(_NAME_WORDS.search(field))))
    return likeness, len(distinct), len(given), mean_length


def _are_proper_names(distinct: pandas.Series, named_rows: int, rows: int) -> bool:
    """Not keywords such as "asphalt", nor a few values that many rows share."""
    is_varied = len(distinct) >= max(min(rows, 3), named_rows / _MOST_ROWS_A_NAME)
    return is_varied and named_rows > rows / 2 and not distinct.map(str.islower).mean() > 0.5
