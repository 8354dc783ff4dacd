"""Read a bundle's title, pages, terms and registration rule."""

from leaderboard.codabench.bundle import Bundle, normalize_path
from leaderboard.codabench.definition import Definition
from leaderboard.codabench.names import build_slug, split_words
from leaderboard.codabench.pages import read_page
from leaderboard.codabench.report import ImportReport
from leaderboard.competitions import service as competitions
from leaderboard.core import validation
from leaderboard.models import Registration
from scorer.errors import InputError
from scorer.messages import format_list, quote_value


def read_settings(
    bundle: Bundle, definition: Definition, report: ImportReport
) -> tuple[competitions.CompetitionSettings, list[tuple[str, str, str]]]:
    """Return the settings, whose overview is the first page, and each other page's slug, title and body."""

    def read_markdown(subject: str, path: str) -> str | None:
        with report.skip_on_error(subject):
            directories = [
                f"{normalize_path(task.reference_data)}/" for task in definition.tasks if task.reference_data
            ]
            if f"{normalize_path(path)}/".startswith(tuple(directories)):
                raise InputError("It is part of the reference data, which stays hidden.")
            page = read_page(bundle, path)
            if page.has_images:
                report.add_attention(f"{subject} lost its images, since pages here hold only text.")
            if page.has_local_links:
                report.add_attention(
                    f"{subject} links to files or pages of the former site. Check its links."
                )
            return page.markdown
        return None

    overview, pages = "", list[tuple[str, str, str]]()
    for index, entry in enumerate(definition.pages):
        title = validation.shorten_line(entry.title, 60) or "Page"
        if (body := read_markdown(f"The page {quote_value(title)}", entry.file)) is None:
            continue
        if (
            not overview
            and (index == 0 or "overview" in split_words(title))
            and not any("overview" in split_words(later.title) for later in definition.pages[index + 1 :])
        ):
            overview = body
            report.add_imported(f"Overview: the page {quote_value(title)}.")
        else:
            title = "About the data" if title.casefold() == "data" else title  # the site has a Data tab
            pages.append((build_slug(title, "page", [page[0] for page in pages]), title, body))
    if pages:
        report.add_imported(f"Pages: {format_list((page[1] for page in pages), 30)}.")
    if agreement := definition.terms and read_markdown("The text of the terms", definition.terms):
        report.add_imported("Terms: the data agreement, which each person accepts before a download.")
    registration = Registration.OPEN if definition.registration_auto_approve else Registration.APPROVAL
    report.add_imported(f"Registration: {'open' if definition.registration_auto_approve else 'by approval'}.")
    title, summary = (
        validation.shorten_line(definition.title, 120),
        validation.shorten_line(definition.description, 300),
    )
    return competitions.CompetitionSettings(title, summary, overview, agreement or "", registration), pages
