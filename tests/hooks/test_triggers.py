"""The search query that is extracted from a prompt or a failure."""

import pytest

from memory_fts.hooks.query_extraction import of_failure, of_prompt


@pytest.mark.parametrize(
    "prompt",
    [
        "continue",
        "Yes, go ahead.",
        "Now, please, implement the fix",
        "好的，继续",
        "/review",
        "<task-notification>The deploy has ended</task-notification>",
        '<teammate-message from="lead">Run the deploy</teammate-message>',
        "<command-name>/clear</command-name>\n<command-args></command-args>",
        "[Request interrupted by user]",
    ],
)
def test_a_generated_prompt_or_a_go_ahead_gives_no_query(prompt):
    assert of_prompt(prompt) == ""


@pytest.mark.parametrize(
    "prompt",
    [
        "the deploy hangs",
        "/debug the deploy hangs",
        "<command-name>/debug</command-name><command-args>the deploy hangs</command-args>",
        "<ide_selection>x = 1</ide_selection> the deploy hangs",
    ],
)
def test_the_users_own_words_are_kept(prompt):
    assert of_prompt(prompt) == "the deploy hangs"


def test_a_request_after_a_long_paste_is_kept():
    assert of_prompt("x = 1\n" * 500_000 + "why does it hang?").endswith("why does it hang?")


@pytest.mark.parametrize(
    "output",
    [
        "The user doesn't want to proceed with this tool use.",
        "<tool_use_error>File has not been read yet.</tool_use_error>",
    ],
)
def test_a_refused_call_is_no_fault(output):
    assert of_failure("git push", output) == ""


def test_the_lines_that_tell_the_cause_are_kept_without_their_folders():
    output = (
        "compiling\n/srv/app/db.go:12:3: Error return value of Close is not checked\ntask failed"
    )
    assert of_failure("make lint", output) == "Error return value of Close is not checked"
    trace = "Traceback (most recent call last):\n  raise TimeoutError(why)\nKeyError: 'VPN_HOST'"
    assert of_failure("python deploy.py", trace) == "KeyError: 'VPN_HOST'"


def test_the_command_is_kept_when_the_error_lines_say_little():
    assert of_failure("gh api x", "gh: Not Found") == "gh api x\ngh: Not Found"


@pytest.mark.parametrize(
    "output",
    [
        "======== ERRORS ========\n____ ERROR collecting tests/test_a.py ____\n"
        "ImportError while importing test module 'tests/test_a.py'.\nE   {}\n1 error in 0.1s",
        "Traceback (most recent call last):\n  connect()\n{}\n(Background on this error at: x)",
        "Traceback (most recent call last):\nKeyError: 'a'\nDuring handling of that:\n{}",
        "FAIL a.test.ts > Cart > renders the empty state\n" * 3 + "{}\n at render (a.js:2:5)",
    ],
)
def test_the_exception_is_preferred_to_the_lines_around_it(output):
    cause = "db.OperationalError: connection refused"
    assert of_failure("test", output.format(cause)) == cause


def test_an_exception_of_any_name_ends_a_traceback_and_a_short_one_keeps_its_test():
    trace = "Traceback (most recent call last):\nKeyError: 'a'\ndjango.ImproperlyConfigured: Set it"
    assert of_failure("python app.py", trace) == "django.ImproperlyConfigured: Set it"
    assert "rounding" in of_failure(
        "pytest", "E KeyError: 0\nFAILED test_bills.py::test_invoice_rounding"
    )
