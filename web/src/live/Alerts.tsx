import { useState } from "react";
import { Link, useNavigate } from "react-router";
import { useMay } from "../api/access";
import { ALERTS_A_PAGE, useAlerts } from "../api/alerts";
import { useMerge, useOpenIncidents, useSplit, type Live } from "../api/live";
import type { Schemas } from "../api/types";
import { livePath } from "../app/paths";
import { useDebounced } from "../lib/debounce";
import { count } from "../lib/format";
import { useAuthor } from "../records/author";
import { Badge } from "../ui/Badge";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Checkbox, Select, TextField } from "../ui/Field";
import { ErrorNotice } from "../ui/Notice";
import { Actions, Section } from "../ui/Page";
import { Facts } from "../ui/Text";

export function AlertState({ firing, firings }: { firing: boolean; firings: number }) {
  const state = firing ? "Firing" : "Stopped";
  return (
    <Badge tone={firing ? "bad" : "neutral"}>
      {firings > 1 ? `${state}, fired ${firings} times` : state}
    </Badge>
  );
}

interface AlertsProps {
  id: string;
  episode: Schemas["Episode"];
  open: boolean;
}

const SEARCHABLE_FROM = 10;

export function Alerts({ id, episode, open }: AlertsProps) {
  const [words, setWords] = useState("");
  const [offset, setOffset] = useState(0);
  const q = useDebounced(words).trim();
  const found = useAlerts(id, q, offset, [episode.total, episode.firing]);
  const { alerts, total } = ((q || offset) && found.data) || episode;
  const [chosen, setChosen] = useState<string[]>([]);
  const split = useSplit(id, useAuthor());
  const navigate = useNavigate();
  const splittable = open && episode.total > 1;
  const end = offset + alerts.length;
  const paged = total > ALERTS_A_PAGE || offset > 0;
  const shown = paged ? `${offset + 1} to ${end} of ${total}` : count(total, "alert");
  return (
    <Section title="Alerts" aside={q ? `${shown} found` : shown}>
      {(episode.total >= SEARCHABLE_FROM || words) && (
        <TextField
          label="Search its alerts"
          type="search"
          maxLength={300}
          value={words}
          onChange={(typed) => {
            setWords(typed);
            setOffset(0);
          }}
        />
      )}
      <ErrorNotice error={found.error} />
      <ul tabIndex={0} aria-label="Its alerts" className="max-h-80 overflow-auto text-sm">
        {alerts.map(({ key, text, firing }) => {
          const line = (
            <>
              {text} {!firing && <Badge>Stopped</Badge>}
            </>
          );
          const choose = (yes: boolean) =>
            setChosen(yes ? [...chosen, key] : chosen.filter((other) => other !== key));
          return (
            <li key={key}>
              {splittable ? (
                <Checkbox checked={chosen.includes(key)} onChange={choose}>
                  {line}
                </Checkbox>
              ) : (
                line
              )}
            </li>
          );
        })}
      </ul>
      {paged && (
        <Actions>
          <Button small disabled={!offset} onClick={() => setOffset(offset - ALERTS_A_PAGE)}>
            Previous
          </Button>
          <Button small disabled={end >= total} onClick={() => setOffset(offset + ALERTS_A_PAGE)}>
            Next
          </Button>
        </Actions>
      )}
      {splittable && (
        <Button
          small
          disabled={!chosen.length}
          busy={split.isPending}
          onClick={() =>
            split.mutate(chosen, { onSuccess: (to) => void navigate(livePath(to.id)) })
          }
        >
          Split into a new incident
        </Button>
      )}
      {chosen.length > 0 && <p className="text-xs text-muted">{chosen.length} chosen</p>}
      <ErrorNotice error={split.error} title="Not split." />
    </Section>
  );
}

export function Related({ live: { incident, related } }: { live: Live }) {
  const [merging, setMerging] = useState(false);
  const open = useMay("responder") && incident.status === "open";
  if (!open && !related.length) return null;
  const likeliest = related.find(({ status }) => status === "open")?.id;
  return (
    <Section title="Related incidents">
      {!related.length && <p className="text-sm text-muted">None at the same time.</p>}
      {related.map(({ id, title, service, status, reason }) => (
        <div key={id} className="text-sm">
          <Link to={livePath(id)} className="link">
            {title}
          </Link>
          <p className="text-xs text-muted">
            <Facts items={[reason, service, status]} />
          </p>
        </div>
      ))}
      {open && (
        <Button small onClick={() => setMerging(true)}>
          Merge another into this one
        </Button>
      )}
      {merging && <Merge into={incident.id} first={likeliest} onClose={() => setMerging(false)} />}
    </Section>
  );
}

function Merge({ into, first, onClose }: { into: string; first?: string; onClose: () => void }) {
  const [chosen, setChosen] = useState(first ?? "");
  const merge = useMerge(into, useAuthor());
  const others = (useOpenIncidents(200).data?.items ?? [])
    .filter(({ id }) => id !== into)
    .map(({ id, title, service }) => [id, `${service ? `${service}: ` : ""}${title} (${id})`]);
  const options = { "": "Choose one", ...Object.fromEntries(others) } as Record<string, string>;
  return (
    <Dialog title="Merge another into this one" onClose={onClose}>
      <p>Its alerts, notes, logs and remedies come here. Its own record is kept, retired.</p>
      <Select label="Open incident" options={options} value={chosen} onChange={setChosen} />
      <ErrorNotice error={merge.error} title="Not merged." />
      <Actions>
        <Button
          look="primary"
          disabled={!chosen}
          busy={merge.isPending}
          onClick={() => merge.mutate(chosen, { onSuccess: onClose })}
        >
          Merge
        </Button>
        <Button onClick={onClose}>Cancel</Button>
      </Actions>
    </Dialog>
  );
}
