"""Submits rendered forms as a browser does, with their hidden fields and their untouched values."""

import io

from werkzeug.datastructures import MultiDict

from tests.leaderboard.factories import HtmlResponse


def read_fields(form, button=None):
    """Return the values that a browser would post if `button` were pressed."""
    values = MultiDict()
    for element in form.select("input[name], textarea[name], select[name]"):
        name, input_type = element["name"], element.get("type")
        if element.name == "textarea":
            values.add(name, "\r\n".join(element.text.removeprefix("\r").removeprefix("\n").splitlines()))
        elif element.name == "select":
            for option in element.select("option[selected]") or element.select("option")[:1]:
                values.add(name, option.get("value", option.text))
        elif input_type != "file" and (
            input_type not in ("checkbox", "radio") or element.has_attr("checked")
        ):
            values.add(name, element.get("value", ""))
    if button is not None and button.has_attr("name"):
        values.add(button["name"], button["value"])
    return values


def read_form(page, button_text, index=0, /, **fields):
    """Return the URL and values of the form with this button. In `fields`, None unchecks a box."""
    buttons = [button for button in page.html.select("form button") if button.text.strip() == button_text]
    assert buttons, f"No button {button_text!r} in: {page.text}"
    form = buttons[index].find_parent("form")
    values = read_fields(form, buttons[index])
    for name, value in fields.items():
        values.setlist(name, [] if value is None else value if isinstance(value, list) else [value])
    return form.get("action") or page.response.request.full_path, values


def post_values(browser, url, values, **options):
    """Post `values` as they are. Bytes are sent as a file."""
    data = MultiDict(
        (name, (io.BytesIO(value), "run.csv") if isinstance(value, bytes) else value)
        for name, value in values.items(multi=True)
    )
    return HtmlResponse(browser.client.post(url, data=data, **{"follow_redirects": True} | options))


def submit_form(browser, page, button_text, index=0, /, **fields):
    """Fill in `fields`, and press the button with this text; `index` chooses among several."""
    return post_values(browser, *read_form(page, button_text, index, **fields))


def confirm_prompt(browser, page):
    """Accept the confirmation prompt that `page` shows."""
    button = page.html.select_one("button[name=confirmation]")
    assert button, f"No confirmation prompt in: {page.text}"
    return submit_form(browser, page, button.text.strip())
