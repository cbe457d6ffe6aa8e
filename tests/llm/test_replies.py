"""Replies that arrive, in whatever state."""

import pytest

from oncall_memory.llm.parsing import parse
from oncall_memory.llm.protocol import Usage
from testkit.model_server import Completion, error
from tests.llm.questions import FINDING, GOOD, Finding


@pytest.mark.parametrize(
    "text",
    [
        f"```json\n{GOOD}\n```",
        f"```\n{GOOD}",
        f"Here is the {{answer}}:\n{GOOD}\nAnything else?",
        f'Hmm, {{"cause": "dns", "level": "low"}}? No.</think>{GOOD}',
        f'The schema is {{"type": "object"}}, so: {GOOD}',
        f"\ufeff{GOOD}",
        GOOD.replace("disk", "di\\u0000sk"),
    ],
)
def test_wrapping_is_forgiven(text):
    assert parse(text, Finding) == FINDING


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("two\nlines", "two\nlines"),
        ("run ```df``` {now} </think>", "run ```df``` {now} </think>"),
        ("half \\ud83d", "half ?"),
        ("C:\\\\u0000", "C:\\u0000"),
    ],
)
def test_odd_text_inside_a_value(written, cause):
    assert parse(f'{{"cause": "{written}", "level": "low"}}', Finding).cause == cause


@pytest.mark.parametrize(
    "text",
    [
        "The disk is full.",
        '{"cause": "disk full"}',
        '{"cause": "disk full", "level": "certain"}',
        f'{{"examples": [{GOOD}, ',
        '{"a":' * 100_000,
        '{"level": ' + "9" * 10_000 + "}",
    ],
    ids=lambda text: text[:30],
)
def test_content_is_never_guessed(text):
    assert parse(text, Finding).kind == "unparsable"


def test_a_whole_answer_counts_though_blank_space_used_up_the_tokens():
    assert parse(GOOD + "\n" * 500, Finding, ran_out=True) == FINDING


@pytest.mark.parametrize(
    ("content", "finish_reason", "kind"),
    [
        (None, "stop", "empty"),
        (" \n", "stop", "empty"),
        (None, "length", "cut_off"),
        (GOOD[:20], "length", "cut_off"),
        ("No idea.", "stop", "unparsable"),
    ],
)
async def test_a_bad_reply_is_asked_again_once_and_then_kept(
    ask, model_server, content, finish_reason, kind
):
    model_server.respond(Completion(content, finish_reason, input_tokens=30, output_tokens=7))
    reply = await ask()
    assert (reply.value, reply.failure.kind) == (None, kind)
    assert reply.raw.strip() == (content or "").strip()
    assert reply.usage == Usage(input_tokens=60, output_tokens=14)
    first, second = model_server.requests
    assert first.body["messages"] == second.body["messages"]


async def test_a_fenced_reply_needs_no_retry(ask, model_server):
    model_server.queue(f"```json\n{GOOD}\n```")
    reply = await ask()
    assert (reply.value, reply.raw[:7], len(model_server.requests)) == (FINDING, "```json", 1)


async def test_an_error_on_the_retry_keeps_the_first_reply(ask, model_server):
    model_server.queue(Completion("No idea.", input_tokens=30, output_tokens=3), error(401))
    reply = await ask()
    assert (reply.failure.kind, reply.raw, reply.usage.output_tokens) == ("auth", "No idea.", 3)


@pytest.mark.parametrize("model", ["openai:gpt-4o-mini", "anthropic:claude-haiku-4-5"])
async def test_a_refusal_is_not_asked_again(ask, model_server):
    model_server.respond(Completion(None, "content_filter"))
    assert ((await ask()).failure.kind, len(model_server.requests)) == ("rejected", 1)
