import { capital, words } from "./format";

const NAMES: Record<string, string> = {
  occurred_at: "start",
  resolved_at: "end",
  start_part: "start",
  end_part: "end",
  narrative: "write-up",
  source_url: "link to the original",
  duplicate_of: "recurrence of",
  rulings: "answers",
  extra: "other fields",
  timezone: "time zone",
  q: "search",
};

/** What the pages call a field of the API. Its path, as `remedies.0.action`, counts from 1. */
export const fieldName = (field: string) =>
  field
    .split(".")
    .map((part) => (/^\d+$/.test(part) ? Number(part) + 1 : (NAMES[part] ?? words(part))))
    .join(" ");

export const fieldLabel = (field: string) => capital(fieldName(field));
