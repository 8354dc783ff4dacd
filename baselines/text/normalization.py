"""Normalize Unicode variants, HTML entities and invisible characters."""

import html
import re
import unicodedata

# Only entities that end in a semicolon: html.unescape alone would turn "&copy=1" into "©=1".
ENTITY = re.compile(r"&#?\w{1,32};")
# The joiners U+200C and U+200D stay: they are part of Sinhala, Marathi and Persian words, and of emoji.
INVISIBLE = re.compile("[\u00ad\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufe0e\ufe0f\ufeff]")
# Old Romanian keyboards type a cedilla for the comma below. U+200B separates words in Thai and Khmer.
REPLACEMENTS = {"ş": "ș", "Ş": "Ș", "ţ": "ț", "Ţ": "Ț", "’": "'", "\u200b": " "}


def normalize_text(text: str) -> str:
    text = INVISIBLE.sub("", ENTITY.sub(lambda entity: html.unescape(entity[0]), text))
    text = unicodedata.normalize("NFKC", text)
    for variant, canonical in REPLACEMENTS.items():
        text = text.replace(variant, canonical)
    return text
