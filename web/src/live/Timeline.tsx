import { useState } from "react";
import { Link } from "react-router";
import type { TimelineEvent } from "../api/live";
import { diagnosisPath, livePath } from "../app/paths";
import { dayAndTime, webAddress } from "../lib/format";
import { OUTCOMES } from "../records/terms";
import { Badge, type Terms } from "../ui/Badge";
import { Button } from "../ui/Button";
import { Clamp } from "../ui/Clamp";
import { Section } from "../ui/Page";
import { Facts, OutsideLink, Verbatim } from "../ui/Text";

const KINDS: Terms<TimelineEvent["kind"]> = {
  opened: { label: "Opened", tone: "warn" },
  alert: { label: "Alert", tone: "warn" },
  alert_stopped: { label: "Alerts stopped", tone: "good" },
  note: { label: "Note", tone: "neutral" },
  remedy: { label: "Tried", tone: "neutral" },
  diagnosis: { label: "Diagnosis", tone: "accent" },
  ruled_out: { label: "Ruled out", tone: "neutral" },
  reconsidered: { label: "Reconsidered", tone: "neutral" },
  change: { label: "Change", tone: "neutral" },
  merged: { label: "Merged", tone: "neutral" },
  split: { label: "Split", tone: "neutral" },
  corrected: { label: "Corrected", tone: "neutral" },
  resolved: { label: "Resolved", tone: "good" },
  retired: { label: "Retired", tone: "neutral" },
  restored: { label: "Restored", tone: "neutral" },
};
const AT_FIRST = 30;

export function Timeline({ events }: { events: TimelineEvent[] }) {
  const [all, setAll] = useState(false);
  const newest = events.map((event, index) => ({ event, index })).reverse();
  return (
    <Section title="Timeline" aside="Newest first">
      <ol className="space-y-3">
        {(all ? newest : newest.slice(0, AT_FIRST)).map(({ event, index }) => (
          <Entry key={index} event={event} />
        ))}
      </ol>
      {!all && events.length > AT_FIRST && (
        <Button small onClick={() => setAll(true)}>
          Show the {events.length - AT_FIRST} earlier
        </Button>
      )}
    </Section>
  );
}

function Entry({ event }: { event: TimelineEvent }) {
  const { at, author, text, logs, outcome } = event;
  const term = outcome && outcome !== "UNVERIFIED" ? OUTCOMES[outcome] : KINDS[event.kind];
  return (
    <li className="space-y-1 border-l-2 pl-3">
      <p className="text-xs text-muted">
        <Badge tone={term.tone}>{term.label}</Badge>{" "}
        <Facts items={[<time dateTime={at}>{dayAndTime(at)}</time>, author, linkOf(event)]} />
      </p>
      {text && (
        <Clamp lines="line-clamp-6" className="text-sm leading-relaxed">
          {text}
        </Clamp>
      )}
      {logs && <Verbatim label="Pasted logs" text={logs} />}
    </li>
  );
}

function linkOf({ kind, about }: TimelineEvent) {
  if (!about || kind === "ruled_out" || kind === "reconsidered") return null;
  if (kind === "change") {
    const address = webAddress(about);
    return address && <OutsideLink href={address}>Details</OutsideLink>;
  }
  return (
    <Link to={kind === "diagnosis" ? diagnosisPath(about) : livePath(about)} className="link">
      {kind === "diagnosis" ? "Details" : about}
    </Link>
  );
}
