"""The running product: its services, wired together."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cached_property, partial

from oncall_memory.access.service import CredentialStore
from oncall_memory.alerts.regrouping import Regrouping
from oncall_memory.alerts.service import Alerts
from oncall_memory.changes.service import Changes
from oncall_memory.connectors.service import Connectors
from oncall_memory.db.database import Database
from oncall_memory.demo.sample import sample_history
from oncall_memory.diagnosis.pipeline import Arm
from oncall_memory.diagnosis.saved import SavedDiagnoses
from oncall_memory.diagnosis.service import Diagnoses
from oncall_memory.embedded.lease import Endpoints, Progress, entered, open_services
from oncall_memory.imports.postmortems.writeup import facts_of
from oncall_memory.imports.service import Transfer
from oncall_memory.insights.service import ActionItems, RecurringFailures, insights_of
from oncall_memory.live.service import LiveIncidents
from oncall_memory.llm.protocol import Gateway
from oncall_memory.llm.rate_limit import RateLimit
from oncall_memory.ops.deleting import Deleter
from oncall_memory.ops.health import HealthCheck
from oncall_memory.ops.retention import Retention
from oncall_memory.records.decisions import Decisions
from oncall_memory.records.feed import Extracts, Feed
from oncall_memory.records.ledger import Ledger
from oncall_memory.records.listing import Listing
from oncall_memory.records.names import Services
from oncall_memory.records.outbox import Outbox
from oncall_memory.records.resolving import Resolver
from oncall_memory.records.retries import expire_keys
from oncall_memory.records.revisions import Actor
from oncall_memory.records.rows import derive_missing
from oncall_memory.records.updates import Timelines
from oncall_memory.retrieval.document import to_document
from oncall_memory.retrieval.feedback import FeedbackStore, restore_mark
from oncall_memory.retrieval.hindsight import HindsightServer
from oncall_memory.retrieval.history import IncidentIndex
from oncall_memory.retrieval.index_sync import IndexSync
from oncall_memory.retrieval.indexing import Indexing
from oncall_memory.retrieval.vectors import PassageVectors, StoredVectors
from oncall_memory.review.service import Findings
from oncall_memory.runbooks.service import Runbooks
from oncall_memory.settings import Settings
from oncall_memory.slack.inbox import SlackInbox

DEMO_SCHEMA = "oncall_demo"


class App:
    """Holds the application's components, such as the ledger, for routes, commands and tools."""

    def __init__(
        self, settings: Settings, endpoints: Endpoints, database: Database, progress: Progress
    ) -> None:
        self.settings = settings
        self.endpoints = endpoints
        self.database = database
        self.rate_limit = RateLimit(database, settings)
        self.services = Services(settings.service_aliases)
        self.hindsight = HindsightServer(
            endpoints.hindsight_url,
            endpoints.hindsight_key,
            timeout=settings.recall_timeout,
            before_reflect=lambda: self.rate_limit.wait(settings.prompt_tokens),
        )
        bank = f"{settings.bank}-demo" if settings.demo else settings.bank
        self.memory = self.hindsight.bank(bank, strategies=settings.strategies)

        self.ledger = Ledger(database)
        self.listing = Listing(database, self.services)
        self.transfer = Transfer(database)
        self.decisions = Decisions(database, {"relevance": restore_mark})
        self.feedback = FeedbackStore(database)
        self.alerts = Alerts(database)
        self.changes = Changes(database, self.services)
        self.runbooks = Runbooks(database)
        self.connectors = Connectors(settings, database, self.listing, self.transfer, self.runbooks)
        self.credentials = CredentialStore(database)
        self.slack_inbox = SlackInbox(database)
        self.outbox = Outbox(database)

        recency = "recency" in settings.strategies
        sync = IndexSync(
            Feed(database),
            Extracts(database),
            lambda: IncidentIndex(
                None,
                services=self.services,
                recency=recency,
                vectors=PassageVectors(StoredVectors(database)),
            ),
        )
        self.indexing = Indexing(
            self.outbox, self.hindsight, self.memory, sync, endpoints, progress
        )
        watch, arm = self.indexing.watch, Arm(reflect=settings.reflect)
        saved = SavedDiagnoses(database)
        self.retention = Retention(
            (settings.keep_diagnoses_days, saved.expire),
            (settings.keep_idempotency_keys_days, partial(expire_keys, database)),
            (settings.keep_alerts_days, self.alerts.expire),
        )
        self.resolver = Resolver(database, lambda one: to_document(one).text, self.indexing.indexed)
        self.deleter = Deleter(database, self.ledger, self.indexing)
        self.diagnoses = Diagnoses(
            sync,
            self.memory,
            watch,
            lambda: self.gateway,
            arm,
            saved,
            self.changes,
            self.runbooks,
        )
        self.timelines = Timelines(database)
        self.regrouping = Regrouping(database, self.alerts, self.services)
        self.live = LiveIncidents(
            self.timelines,
            self.ledger,
            self.diagnoses,
            self.changes,
            self.alerts,
            self.regrouping,
            lambda: self.gateway,
        )
        self.findings = Findings(
            database,
            self.listing,
            self.diagnoses.precedents,
            lambda: self.gateway,
            settings,
            progress,
            facts_of,
        )
        self.recurring = RecurringFailures(sync, self.decisions, self.services)
        self.action_items = ActionItems(sync, self.ledger, self.decisions, self.services)
        self.insights = partial(insights_of, self.recurring, self.action_items, self.services)
        self.health = HealthCheck(
            settings, database, self.listing, self.outbox, watch, self.memory.name
        )

    @cached_property
    def gateway(self) -> Gateway | None:
        """The language model's client, created on first use, or None if no model is set."""
        from oncall_memory.llm.factory import make_gateway

        return make_gateway(self.settings, before_call=self.rate_limit.wait)

    async def aclose(self) -> None:
        await self.indexing.aclose()
        await self.hindsight.aclose()


@asynccontextmanager
async def open_app(
    settings: Settings, progress: Progress = lambda message: None, *, hindsight: bool = True
) -> AsyncIterator[App]:
    """Connect to the ledger, migrate it and yield the `App`. Hindsight may still be starting."""
    async with AsyncExitStack() as stack:
        services = open_services(settings, progress, hindsight=hindsight)
        endpoints = await stack.enter_async_context(entered(services))
        database = Database(endpoints.database_url, schema=DEMO_SCHEMA if settings.demo else None)
        stack.push_async_callback(database.aclose)
        await database.migrate(derive_missing)
        app = App(settings, endpoints, database, progress)
        stack.push_async_callback(app.aclose)
        # Only into a ledger never written to, so that a deleted sample stays deleted.
        if settings.demo and (await Feed(database).position()).change == 0:
            await app.transfer.take(sample_history(), actor=Actor())
        yield app
