import type { Recommendation } from "../api/types";
import { day, webAddress } from "../lib/format";
import { IncidentLink } from "../records/IncidentLink";
import { Clamp } from "../ui/Clamp";
import { Facts, Fold, OutsideLink } from "../ui/Text";
import { likelihood } from "./terms";

/** Past incidents that may be this one again, each with the check that would tell. */
export function Leads({ leads, folded }: Pick<Recommendation, "leads"> & { folded?: boolean }) {
  return (
    <ol className="space-y-4 text-sm">
      {leads.map((lead) => {
        const original = webAddress(lead.source_url);
        const parts = [
          ["Cause then", lead.cause],
          ["Fix then", lead.fix],
          ["To tell", lead.check],
          ["Against", lead.against],
        ];
        const details = parts.map(
          ([label, text]) =>
            text && (
              <Clamp
                key={label}
                lines="line-clamp-5"
                className={label === "Against" ? "text-warn" : ""}
              >
                <span className="font-semibold">{label}: </span>
                {text}
              </Clamp>
            ),
        );
        return (
          <li key={lead.incident_id} className="space-y-1 border-l-2 border-edge pl-3">
            <h3 className="line-clamp-2 font-medium">
              <IncidentLink id={lead.incident_id}>{lead.title}</IncidentLink>
            </h3>
            <p className="text-xs leading-6 text-muted">
              <Facts
                items={[
                  likelihood(lead.probability),
                  lead.service,
                  lead.incident_id,
                  day(lead.occurred_at),
                  original && <OutsideLink href={original}>Original</OutsideLink>,
                ]}
              />
            </p>
            {folded ? <Fold summary="Cause, fix and how to tell">{details}</Fold> : details}
          </li>
        );
      })}
    </ol>
  );
}
