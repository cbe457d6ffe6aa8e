"""What people asked for in Slack, and which thread is about which incident."""

from oncall_memory.incidents.slack.inbox import ANNOUNCED, SlackInbox, SlackRequest

__all__ = ["ANNOUNCED", "SlackInbox", "SlackRequest"]
