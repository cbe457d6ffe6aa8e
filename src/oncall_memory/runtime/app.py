"""The running product: its services, wired together."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cached_property

from oncall_memory.diagnosis import Arm, IncidentIndex, PassageVectors
from oncall_memory.incidents import (
    Actor,
    Database,
    Extracts,
    Feed,
    FeedbackStore,
    Ledger,
    Listing,
    Outbox,
    SavedDiagnoses,
    Services,
    Transfer,
)
from oncall_memory.incidents.access import Credentials
from oncall_memory.incidents.alerts import AlertJobs, Alerts, Regrouping
from oncall_memory.incidents.changes import Changes
from oncall_memory.incidents.runbooks import Runbooks
from oncall_memory.incidents.slack import SlackInbox
from oncall_memory.incidents.timeline import Timelines
from oncall_memory.incidents.vectors import StoredVectors
from oncall_memory.llm import Gateway
from oncall_memory.memory.hindsight import HindsightServer
from oncall_memory.runtime.background import Indexing, IndexSync
from oncall_memory.runtime.demo import sample_history
from oncall_memory.runtime.diagnoses import Diagnoses
from oncall_memory.runtime.embedded import Endpoints, Progress, open_services
from oncall_memory.runtime.findings import Findings
from oncall_memory.runtime.health import HealthCheck
from oncall_memory.runtime.live import LiveIncidents
from oncall_memory.runtime.rate_limit import RateLimit
from oncall_memory.runtime.records import Records
from oncall_memory.runtime.recurring import RecurringFailures
from oncall_memory.runtime.retention import Retention
from oncall_memory.runtime.threads import entered
from oncall_memory.settings import Settings

DEMO_SCHEMA = "oncall_demo"


class App:
    """What routes, commands and MCP call. A service is a class in its own file, and a line here."""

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
        self.feedback = FeedbackStore(database)
        self.alert_jobs = AlertJobs(database)
        self.alerts = Alerts(database, self.alert_jobs)
        self.changes = Changes(database, self.services)
        self.runbooks = Runbooks(database)
        self.credentials = Credentials(database)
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
            (settings.keep_idempotency_keys_days, self.ledger.expire_idempotency_keys),
            (settings.keep_alerts_days, self.alerts.expire),
        )
        self.records = Records(self.ledger, self.indexing)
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
        self.live = LiveIncidents(
            Timelines(database),
            self.ledger,
            self.listing,
            self.records,
            self.diagnoses,
            self.changes,
            self.alerts,
            Regrouping(database, self.alert_jobs, self.services),
            lambda: self.gateway,
        )
        self.findings = Findings(
            database, self.listing, self.diagnoses, lambda: self.gateway, settings, progress
        )
        self.recurring = RecurringFailures(sync, self.ledger, self.services)
        self.health = HealthCheck(settings, self.listing, self.outbox, watch, self.memory.name)

    @cached_property
    def gateway(self) -> Gateway | None:
        """Made on first use, so that commands that ask no model need no key."""
        from oncall_memory.llm import make_gateway

        return make_gateway(self.settings, before_call=self.rate_limit.wait)

    async def aclose(self) -> None:
        await self.indexing.aclose()
        await self.hindsight.aclose()


@asynccontextmanager
async def open_app(
    settings: Settings, progress: Progress = lambda message: None, *, hindsight: bool = True
) -> AsyncIterator[App]:
    """Yields once the ledger is up; Hindsight may still be starting, or not be asked for."""
    async with AsyncExitStack() as stack:
        services = open_services(settings, progress, hindsight=hindsight)
        endpoints = await stack.enter_async_context(entered(services))
        database = Database(endpoints.database_url, schema=DEMO_SCHEMA if settings.demo else None)
        stack.push_async_callback(database.aclose)
        await database.migrate()
        app = App(settings, endpoints, database, progress)
        stack.push_async_callback(app.aclose)
        # Only into a ledger never written to, so that a deleted sample stays deleted.
        if settings.demo and (await Feed(database).position()).change == 0:
            await app.transfer.take(sample_history(), actor=Actor())
        yield app
