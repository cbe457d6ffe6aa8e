import type { Incident, Remedy } from "../api/types";
import { lines } from "../lib/format";
import { fromReport, toReport, type Report } from "./report";

export type ActionItem = Incident["action_items"][number];

/** An incident record, as the fields of a form hold it. */
export interface RecordForm extends Report {
  root_cause: string;
  contributing_factors: string;
  category: string;
  tags: string;
  remedies: Remedy[];
  narrative: string;
  source_url: string;
  duplicate_of: string;
  occurred_at: string;
  resolved_at: string;
  impact_minutes: string;
  /** After `UNCONFIRMED` while it is only a proposal. */
  trigger: string;
  action_items: ActionItem[];
}

export const UNCONFIRMED = "?";

export const newRemedy = (action = ""): Remedy => ({ action, outcome: "UNVERIFIED", note: null });

/** The rows that say something. */
export const filled = (remedies: Remedy[]) => remedies.filter((remedy) => remedy.action.trim());

// A datetime-local field has no zone. These hold UTC, as every time on the pages does.
const toField = (moment?: string | null) =>
  moment ? new Date(moment).toISOString().slice(0, 16) : "";
const fromField = (text: string) => (text ? `${text}:00Z` : null);

export const toForm = (incident: Partial<Incident> = {}): RecordForm => ({
  ...toReport(incident),
  root_cause: incident.root_cause ?? "",
  contributing_factors: incident.contributing_factors?.join("\n") ?? "",
  category: incident.category ?? "",
  tags: incident.tags?.join("\n") ?? "",
  remedies: incident.remedies ?? [],
  narrative: incident.narrative ?? "",
  source_url: incident.source_url ?? "",
  duplicate_of: incident.duplicate_of ?? "",
  occurred_at: toField(incident.occurred_at),
  resolved_at: toField(incident.resolved_at),
  impact_minutes: String(incident.impact_minutes ?? ""),
  trigger: incident.trigger
    ? (incident.trigger_proposed_by ? UNCONFIRMED : "") + incident.trigger
    : "",
  action_items: incident.action_items ?? [],
});

export const fromForm = (form: RecordForm) => ({
  ...fromReport(form),
  root_cause: form.root_cause || null,
  contributing_factors: lines(form.contributing_factors),
  category: form.category || null,
  tags: lines(form.tags),
  remedies: filled(form.remedies),
  narrative: form.narrative || null,
  source_url: form.source_url || null,
  duplicate_of: form.duplicate_of || null,
  occurred_at: fromField(form.occurred_at),
  resolved_at: fromField(form.resolved_at),
  impact_minutes: form.impact_minutes ? Number(form.impact_minutes) : null,
  // To send a proposal would confirm it.
  trigger: form.trigger.startsWith(UNCONFIRMED)
    ? undefined
    : ((form.trigger || null) as Incident["trigger"]),
  action_items: form.action_items.filter(({ text }) => text.trim()),
});

/** Only these are sent for a stored record, so that a colleague's change to another survives. */
export function changedFields(before: RecordForm, after: RecordForm) {
  const [old, now] = [fromForm(before), fromForm(after)];
  const changed = Object.entries(now).filter(
    ([name, value]) => JSON.stringify(value) !== JSON.stringify(old[name as keyof typeof old]),
  );
  return Object.fromEntries(changed) as Partial<typeof now>;
}
