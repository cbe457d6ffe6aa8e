import { useState } from "react";
import { useMay } from "../api/access";
import { useServices } from "../api/incidents";
import { useActionItems, useAddActionItem, useChangeActionItem } from "../api/insights";
import type { Schemas } from "../api/types";
import { HistoryPage } from "../history/HistoryPage";
import { useDebounced } from "../lib/debounce";
import { count, day, webAddress } from "../lib/format";
import { useAddressQuery } from "../lib/query";
import { IncidentLink } from "../records/IncidentLink";
import { Button } from "../ui/Button";
import { Select, TextField } from "../ui/Field";
import { Form } from "../ui/Form";
import { ErrorNotice } from "../ui/Notice";
import { Section } from "../ui/Page";
import { Pager } from "../ui/Pager";
import { Loaded } from "../ui/States";
import { Facts, OutsideLink } from "../ui/Text";

type Item = Schemas["Promise"];
type Status = Item["status"];

const PAGE = 30;
const STATUSES = { open: "Open", unknown: "Unknown", done: "Done", dropped: "Dropped" };
const AGES = { "": "Any age", 30: "Over 30 days", 90: "Over 90 days", 365: "Over a year" };

export function ActionItemsPage() {
  const { get, set, offset } = useAddressQuery();
  const field = (name: string) => ({
    value: get(name),
    onChange: (value: string) => set({ [name]: value }),
  });
  const page = useActionItems({
    status: get("status") ? [get("status") as Status] : ["open", "unknown"],
    owner: useDebounced(get("owner")) || undefined,
    service: useDebounced(get("service")) || undefined,
    older_than: Number(get("age")) || undefined,
    limit: PAGE,
    offset,
  });
  return (
    <HistoryPage>
      <div className="grid grid-cols-2 gap-3 sm:grid-cols-4">
        <TextField label="Owner" type="search" {...field("owner")} />
        <TextField label="Service" suggestions={useServices()} {...field("service")} />
        <Select label="Age" options={AGES} {...field("age")} />
        <Select label="Status" options={{ "": "Outstanding", ...STATUSES }} {...field("status")} />
      </div>
      <Loaded query={page}>
        {({ items, total }) => (
          <Section title={count(total, "action item")} aside="Oldest first">
            <Items items={items} />
            <Pager
              offset={offset}
              size={PAGE}
              total={total}
              onChange={(offset) => set({ offset })}
            />
          </Section>
        )}
      </Loaded>
    </HistoryPage>
  );
}

/** The action items of one resolved incident, and a field to add one. */
export function IncidentActionItems({ id, title }: { id: string; title?: string }) {
  const page = useActionItems({ incident_id: id, limit: 1000 });
  const add = useAddActionItem();
  const [text, setText] = useState("");
  const mayAdd = useMay("responder") && !title;
  if (!mayAdd && !page.data?.total) return null;
  return (
    <Section title={title ?? "Action items"}>
      <Items items={page.data?.items ?? []} except={id} />
      {mayAdd && (
        <Form
          className="flex items-end gap-2"
          busy={add.isPending}
          onSubmit={() => add.mutate({ incident_id: id, text }, { onSuccess: () => setText("") })}
        >
          <TextField
            label="New action item"
            className="flex-1"
            required
            value={text}
            onChange={setText}
          />
          <Button type="submit" busy={add.isPending}>
            Add
          </Button>
        </Form>
      )}
      <ErrorNotice error={page.error ?? add.error} />
    </Section>
  );
}

function Items({ items, except }: { items: Item[]; except?: string }) {
  const may = useMay("responder");
  const change = useChangeActionItem();
  return (
    <>
      <ErrorNotice error={change.error} title="Not saved." />
      <ul className="divide-y text-sm">
        {items.map(({ key, text, status, owner, url, mentions }, index) => {
          const ticket = webAddress(url);
          const facts = [
            mentions.length > 1 && `Promised ${mentions.length} times`,
            ...mentions
              .filter((one) => one.incident_id !== except)
              .slice(0, 5)
              .map((one) => (
                <IncidentLink id={one.incident_id}>
                  {one.title} ({day(one.occurred_at)})
                </IncidentLink>
              )),
            ticket && <OutsideLink href={ticket}>Link</OutsideLink>,
          ];
          return (
            <li key={`${key} ${index}`} className="flex flex-wrap items-center gap-2 py-2">
              <div className="min-w-0 flex-1 basis-80">
                <p>{text}</p>
                <p className="text-xs leading-5 text-muted">
                  <Facts items={facts} />
                </p>
              </div>
              <input
                key={owner}
                aria-label={`Owner of ${text}`}
                className="input w-36 text-ellipsis max-sm:grow"
                placeholder="No owner"
                disabled={!may}
                defaultValue={owner ?? ""}
                onKeyDown={(event) => event.key === "Enter" && event.currentTarget.blur()}
                onBlur={({ target: { value } }) =>
                  value !== (owner ?? "") && change.mutate({ key, owner: value })
                }
              />
              <select
                aria-label={`Status of ${text}`}
                className="input w-32 max-sm:grow"
                disabled={!may}
                value={status}
                onChange={({ target }) => change.mutate({ key, status: target.value as Status })}
              >
                {Object.entries(STATUSES).map(([value, name]) => (
                  <option key={value} value={value}>
                    {name}
                  </option>
                ))}
              </select>
            </li>
          );
        })}
      </ul>
    </>
  );
}
