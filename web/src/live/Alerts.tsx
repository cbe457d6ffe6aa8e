import { useState } from "react";
import { Link, useNavigate } from "react-router";
import { useMay } from "../api/access";
import { useMerge, useOpenIncidents, useSplit, type Live } from "../api/live";
import type { Schemas } from "../api/types";
import { livePath } from "../app/paths";
import { count } from "../lib/format";
import { useAuthor } from "../records/author";
import { Badge } from "../ui/Badge";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Checkbox, Select } from "../ui/Field";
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

export function Alerts({ id, episode: { alerts, total }, open }: AlertsProps) {
  const [chosen, setChosen] = useState<string[]>([]);
  const split = useSplit(id, useAuthor());
  const navigate = useNavigate();
  const splittable = open && total > 1;
  const shown = total > alerts.length ? `The first ${alerts.length} of ${total}` : undefined;
  return (
    <Section title="Alerts" aside={shown ?? count(total, "alert")}>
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
