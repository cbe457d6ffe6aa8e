import { Repeat } from "lucide-react";
import { useServices } from "../api/incidents";
import { useRecurring } from "../api/recurring";
import type { Outcome, Schemas } from "../api/types";
import { HistoryPage } from "../history/HistoryPage";
import { useDebounced } from "../lib/debounce";
import { count, day } from "../lib/format";
import { useAddressQuery } from "../lib/query";
import { IncidentLink } from "../records/IncidentLink";
import { RemedyLine } from "../records/Remedies";
import { OUTCOMES } from "../records/terms";
import { TextField } from "../ui/Field";
import { Section } from "../ui/Page";
import { Pager } from "../ui/Pager";
import { Empty, Loaded } from "../ui/States";
import { Facts, Prose } from "../ui/Text";

const PAGE = 20;

export function RecurringPage() {
  const { get, set, offset } = useAddressQuery();
  const query = { service: useDebounced(get("service")) || undefined, offset, limit: PAGE };
  const page = useRecurring(query);
  return (
    <HistoryPage>
      <TextField
        label="Service"
        type="search"
        className="max-w-xs"
        suggestions={useServices()}
        value={get("service")}
        onChange={(service) => set({ service })}
      />
      <Loaded query={page}>
        {({ items, total }) => (
          <>
            {items.map((failure) => (
              <Failure key={failure.incidents[0]?.id} failure={failure} />
            ))}
            {!total && (
              <Empty icon={Repeat} title="Nothing has happened twice">
                A failure is listed once a service has had it more than once.
              </Empty>
            )}
            <Pager
              offset={offset}
              size={PAGE}
              total={total}
              onChange={(offset) => set({ offset })}
            />
          </>
        )}
      </Loaded>
    </HistoryPage>
  );
}

function Failure({ failure }: { failure: Schemas["RecurringFailure"] }) {
  const facts = [failure.service, count(failure.count, "time"), `last ${day(failure.last_at)}`];
  return (
    <Section title={failure.title} aside={<Facts items={facts} />}>
      {failure.root_cause && <Prose>{failure.root_cause}</Prose>}
      <ul className="space-y-1.5">
        {failure.remedies.map(({ action, worked, failed, made_worse, unverified }) => {
          const tallies: [Outcome, number][] = [
            ["MADE_WORSE", made_worse],
            ["FAILED", failed],
            ["WORKED", worked],
            ["UNVERIFIED", unverified],
          ];
          const seen = tallies.filter(([, times]) => times);
          const label = seen.map(([name, times]) => `${OUTCOMES[name].label} ×${times}`).join(", ");
          const outcome = seen[0]?.[0] ?? "UNVERIFIED";
          return <RemedyLine key={action} outcome={outcome} label={label} action={action} />;
        })}
      </ul>
      <p className="text-sm">
        <Facts
          items={failure.incidents.map(({ id }) => (
            <IncidentLink id={id} />
          ))}
        />
      </p>
    </Section>
  );
}
