"""Deploy webhooks: what GitHub's, GitLab's and Flux's payloads say. Nothing is stored here."""

from oncall_memory.integrations.changes.payloads import DEPLOY_READERS, Deploy

__all__ = ["DEPLOY_READERS", "Deploy"]
