"""The incident that a merge took an alert from."""

import sqlalchemy as sa
from alembic import op

revision = "0021"
down_revision = "0020"

# Earlier merges left no mark, so an alert is known by the merged incident's own wording.
FIND_EARLIER_MERGES = """
UPDATE alerts SET merged_from = gone.id FROM incidents gone, incidents holder
WHERE holder.id = alerts.episode AND gone.duplicate_of = holder.id
  AND EXISTS (SELECT FROM timeline WHERE kind = 'merged' AND incident_id = gone.id)
  AND (seen->>'title', seen->>'service') IS DISTINCT FROM (holder.record->>'title', holder.service)
  AND ((seen->>'title', seen->>'service') IS NOT DISTINCT FROM (gone.record->>'title', gone.service)
       OR jsonb_exists(CAST(gone.record->'symptoms' AS jsonb), seen->>'symptom'))
"""


def upgrade() -> None:
    incident = sa.ForeignKey("incidents.id", ondelete="CASCADE")
    op.add_column("alerts", sa.Column("merged_from", sa.Text, incident, index=True))
    op.execute(FIND_EARLIER_MERGES)
