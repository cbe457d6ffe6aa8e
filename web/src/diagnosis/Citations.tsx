import type { Precedent } from "../api/types";
import { day, webAddress } from "../lib/format";
import { IncidentLink } from "../records/IncidentLink";
import { Facts, OutsideLink } from "../ui/Text";
import { gradeOf, likelihood } from "./terms";

export function Citations({ ids, precedents }: { ids: string[]; precedents: Precedent[] }) {
  return (
    <ul className="space-y-1.5 text-sm">
      {ids.map((id) => {
        const precedent = precedents.find((candidate) => candidate.id === id);
        const original = webAddress(precedent?.source_url);
        return (
          <li key={id}>
            <div className="line-clamp-2 font-medium">
              <IncidentLink id={id}>{precedent?.title}</IncidentLink>
            </div>
            {precedent && (
              <p className="text-xs leading-6 text-muted">
                <Facts
                  items={[
                    gradeOf(precedent).label,
                    likelihood(precedent.probability),
                    id,
                    day(precedent.occurred_at),
                    original && <OutsideLink href={original}>Original</OutsideLink>,
                  ]}
                />
              </p>
            )}
          </li>
        );
      })}
    </ul>
  );
}
