"""Default definitions for the label abbreviations of well-known annotation schemes."""

from collections.abc import Sequence

_NOT_OFFENSIVE = "not offensive: no insult, threat, hate speech or profanity"
_SCHEMES = (
    # OLID's three levels, which MOLD 2.0 and SOLD also use
    {"OFF": "offensive: an insult, a threat or profanity, direct or veiled", "NOT": _NOT_OFFENSIVE},
    {"TIN": "an insult or threat that has a target", "UNT": "profanity with no target"},
    {
        "IND": "the offence targets an individual",
        "GRP": "the offence targets a group, such as a religion, ethnicity or gender",
        "OTH": "the offence targets something else, such as an organization or an event",
    },
    # HASOC
    {"HOF": "hate speech, offensive language or profanity", "NOT": _NOT_OFFENSIVE},
    {
        "HATE": "hate speech against people because of a group that they belong to",
        "OFFN": "degrades, insults or threatens an individual",
        "PRFN": "profanity without an insult",
        "NONE": _NOT_OFFENSIVE,
    },
    # TRAC
    {"NAG": "not aggressive", "CAG": "covertly aggressive, as by sarcasm", "OAG": "overtly aggressive"},
)


def get_default_definitions(labels: Sequence[str]) -> dict[str, str]:
    """Return empty definitions unless all `labels` belong to one scheme."""
    for scheme in _SCHEMES:
        if all(label.upper() in scheme for label in labels):
            return {label: scheme[label.upper()] for label in labels}
    return dict.fromkeys(labels, "")
