import { SearchX } from "lucide-react";
import { useIncidents, useServices } from "../api/incidents";
import type { Schemas } from "../api/types";
import { NoHistory } from "../app/NoHistory";
import { useDebounced } from "../lib/debounce";
import { fieldLabel } from "../lib/fields";
import { capital, count, day } from "../lib/format";
import { useAddressQuery } from "../lib/query";
import { IncidentLink, splitAround } from "../records/IncidentLink";
import { StatusBadge } from "../records/StatusBadge";
import { Select, TextField } from "../ui/Field";
import { Pager } from "../ui/Pager";
import { Empty, Loaded } from "../ui/States";
import { Facts } from "../ui/Text";
import { HistoryPage } from "./HistoryPage";

const PAGE = 25;
const STATUSES = {
  "": "Not retired",
  open: "Open",
  resolved: "Resolved",
  retired: "Retired",
};
const BY_TIME = { "": "Newest first", oldest: "Oldest first" };
const BY_MATCH = { "": "Best match", newest: "Newest first", oldest: "Oldest first" };

export function IncidentsPage() {
  const { get, set, offset } = useAddressQuery();
  const filters = {
    q: useDebounced(get("q")) || undefined,
    service: useDebounced(get("service")) || undefined,
    status: (["open", "resolved", "retired"] as const).find((status) => status === get("status")),
  };
  const order = (["newest", "oldest"] as const).find((order) => order === get("order"));
  const query = { ...filters, order, offset, limit: PAGE };
  const page = useIncidents(query);
  const filter = (name: string) => ({
    value: get(name),
    onChange: (value: string) => set({ [name]: value }),
  });
  const services = useServices();
  return (
    <HistoryPage>
      <div role="search" className="grid grid-cols-[3fr_2fr] gap-3 md:grid-cols-[2fr_1fr_1fr_1fr]">
        <TextField label="Search" type="search" placeholder='Words or "phrase"' {...filter("q")} />
        <TextField label="Service" type="search" suggestions={services} {...filter("service")} />
        <Select label="Order" options={get("q") ? BY_MATCH : BY_TIME} {...filter("order")} />
        <Select label="Status" options={STATUSES} {...filter("status")} />
      </div>
      <Loaded query={page}>
        {({ items, total }) =>
          total > 0 ? (
            <>
              <p role="status" className="text-sm text-muted">
                {count(total, "incident")}
              </p>
              <ul aria-label="Incidents" className="card divide-y">
                {items.map((incident) => (
                  <Row key={incident.id} incident={incident} />
                ))}
              </ul>
              <Pager
                offset={offset}
                size={PAGE}
                total={total}
                onChange={(offset) => {
                  set({ offset });
                  scrollTo(0, 0);
                }}
              />
            </>
          ) : Object.values(filters).some(Boolean) ? (
            <Empty icon={SearchX} title="No incident matches">
              Every word must occur. Try fewer, or another status.
            </Empty>
          ) : (
            <NoHistory />
          )
        }
      </Loaded>
    </HistoryPage>
  );
}

const IN_EVERY_ROW = ["title", "id", "service", "category"];

function Row({ incident }: { incident: Schemas["IncidentSummary"] }) {
  const { id, title, service, occurred_at, category, status, root_cause, description } = incident;
  const failures = incident.remedies.filter(
    ({ outcome }) => outcome === "FAILED" || outcome === "MADE_WORSE",
  ).length;
  // A word is reported where it matched first, which may be the id and so not as the title has it.
  const found = incident.matches.flatMap(({ words }) => [...words, ...words.map(capital)]);
  const marked = (text: string | null) => text && <Highlighted text={text} found={found} />;
  const elsewhere = incident.matches.filter(({ field }) => !IN_EVERY_ROW.includes(field));
  const gist = root_cause || description || incident.symptoms.join(" · ");
  return (
    <li className="flex items-start justify-between gap-3 px-4 py-3 text-sm">
      <div className="min-w-0 space-y-1">
        <h2 className="line-clamp-2 font-medium">
          <IncidentLink id={id}>{marked(title)}</IncidentLink>
        </h2>
        {elsewhere.map(({ field, excerpt, words }, index) => (
          <p key={index}>
            <span className="text-muted">{fieldLabel(field)}: </span>
            <Highlighted text={excerpt} found={words} />
          </p>
        ))}
        {!elsewhere.length && gist && (
          <p className="line-clamp-2 sm:line-clamp-1">{gist.slice(0, 400)}</p>
        )}
        <p className="text-xs text-muted">
          <Facts
            items={[
              marked(service),
              day(occurred_at),
              marked(id),
              marked(category),
              failures > 0 && count(failures, "failed remedy", "failed remedies"),
            ]}
          />
        </p>
      </div>
      {status !== "resolved" && <StatusBadge status={status} />}
    </li>
  );
}

function Highlighted({ text, found }: { text: string; found: string[] }) {
  return splitAround(text, found).map((piece, index) =>
    index % 2 ? (
      <mark key={index} className="rounded-sm bg-warn-soft font-semibold text-ink">
        {piece}
      </mark>
    ) : (
      piece
    ),
  );
}
