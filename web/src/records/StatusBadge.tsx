import type { Incident } from "../api/types";
import { capital } from "../lib/format";
import { Badge } from "../ui/Badge";

const TONES = { open: "warn", resolved: "good", retired: "neutral" } as const;

export function StatusBadge({ status }: Pick<Incident, "status">) {
  return <Badge tone={TONES[status]}>{capital(status)}</Badge>;
}
