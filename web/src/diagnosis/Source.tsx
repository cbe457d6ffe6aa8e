import type { Precedent } from "../api/types";
import { day, webAddress } from "../lib/format";
import { IncidentLink } from "../records/IncidentLink";
import { Facts, OutsideLink } from "../ui/Text";

/** A past incident by its title, with its day, any other `facts`, and its original write-up. */
export function Source({ past, facts = [] }: { past: Precedent; facts?: (string | undefined)[] }) {
  const original = webAddress(past.source_url);
  return (
    <div className="line-clamp-3">
      <IncidentLink id={past.id}>{past.title}</IncidentLink>{" "}
      <span className="text-xs font-normal text-muted">
        <Facts
          items={[
            day(past.occurred_at),
            ...facts,
            original && <OutsideLink href={original}>Original</OutsideLink>,
          ]}
        />
      </span>
    </div>
  );
}
