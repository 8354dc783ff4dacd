"""Convert a bundle's pages to Markdown without HTML, which the site would display as text."""

import re
from typing import NamedTuple

import nh3
from markdown_it import MarkdownIt
lazy from markdownify import markdownify

from leaderboard.codabench.bundle import Bundle
from leaderboard.competitions.service import MAX_MARKDOWN_LENGTH
from leaderboard.core import validation
from scorer.errors import InputError

MAX_PAGE_BYTES = 4 * 1024 * 1024  # with embedded images
MAX_TAG_COUNT = 10_000  # an HTML parser takes quadratic time in the nesting depth

_MARKDOWN_WITH_HTML = MarkdownIt("js-default", {"html": True})
_EMBEDDED_DATA = re.compile(r"data:[\w/+.-]{1,60};base64,[\w+/=]+")
_IMAGE = re.compile(r"<img\b", re.IGNORECASE)
_LOCAL_LINK = re.compile(r"""<a\s[^<>]{0,500}?href=["']?(?!["']|https?:|mailto:|#)""", re.IGNORECASE)


class ConvertedPage(NamedTuple):
    markdown: str
    has_images: bool
    has_local_links: bool


def read_page(bundle: Bundle, path: str) -> ConvertedPage:
    source = _EMBEDDED_DATA.sub("image", bundle.read_text(path, MAX_PAGE_BYTES))
    source = validation.clean_text(source, "The page", 5 * MAX_MARKDOWN_LENGTH)
    is_html = path.lower().endswith((".html", ".htm")) and "<" in source
    html = source if is_html else _MARKDOWN_WITH_HTML.render(source)
    if html.count("<") > MAX_TAG_COUNT:
        raise InputError(f"The page has more than {MAX_TAG_COUNT:,} tags.")
    has_images = bool(_IMAGE.search(html))
    if is_html or has_images or html != MarkdownIt("js-default").render(source):
        safe_html = nh3.clean(html, clean_content_tags={"script", "style", "title"}, url_relative="deny")
        try:
            source = markdownify(safe_html, heading_style="ATX", strip=["img"], table_infer_header=True)
        except RecursionError as error:
            raise InputError("The page is nested too deeply.") from error
    markdown = validation.clean_text(source, "The page", MAX_MARKDOWN_LENGTH)
    return ConvertedPage(markdown, has_images, bool(_LOCAL_LINK.search(html)))
