import type { Schemas } from "../api/types";
import { count } from "../lib/format";

export function duration(hours: number | null): string {
  if (!hours) return "";
  if (hours < 1) return count(Math.max(1, Math.round(hours * 60)), "minute");
  return count(Number(hours.toFixed(hours < 10 ? 1 : 0)), "hour");
}

type Counts = Pick<
  Schemas["RecurringFailure"],
  "count" | "hours" | "possible_count" | "possible_hours"
>;

/** How often a failure came and how long it lasted, with the possible members kept apart. */
export function frequency({ count: times, hours, possible_count, possible_hours }: Counts) {
  const facts =
    times === 1
      ? [`possibly ${1 + possible_count} times`, duration((hours ?? 0) + (possible_hours ?? 0))]
      : [
          count(times, "time"),
          duration(hours),
          possible_count && `possibly ${possible_count} more`,
        ];
  return facts.filter(Boolean).join(", ");
}
