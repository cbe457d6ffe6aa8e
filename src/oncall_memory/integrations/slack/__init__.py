"""Slack's API, markup, messages and forms. Nothing is stored here."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.integrations.slack.blocks import Message
    from oncall_memory.integrations.slack.client import (
        SlackError,
        is_configured,
        name_of,
        post,
        read_thread,
        update_form,
        web_client,
    )
    from oncall_memory.integrations.slack.forms import (
        REMEDY_FORM,
        RESOLVE_FORM,
        notice_form,
        remedy_form,
        resolve_form,
        submitted,
    )
    from oncall_memory.integrations.slack.markup import markup_of, text_and_logs
    from oncall_memory.integrations.slack.messages import (
        again_message,
        answer_message,
        cleared_message,
        diagnosis_message,
        precedents_message,
        refired_message,
        remedy_message,
        text_message,
    )
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = [
    "REMEDY_FORM",
    "RESOLVE_FORM",
    "Message",
    "SlackError",
    "again_message",
    "answer_message",
    "cleared_message",
    "diagnosis_message",
    "is_configured",
    "markup_of",
    "name_of",
    "notice_form",
    "post",
    "precedents_message",
    "read_thread",
    "refired_message",
    "remedy_form",
    "remedy_message",
    "resolve_form",
    "submitted",
    "text_and_logs",
    "text_message",
    "update_form",
    "web_client",
]
