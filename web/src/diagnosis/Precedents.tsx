import { SearchX } from "lucide-react";
import type { Precedent, Recall } from "../api/types";
import { NoHistory } from "../app/NoHistory";
import { capital, count, day, webAddress } from "../lib/format";
import { IncidentLink } from "../records/IncidentLink";
import { Remedies } from "../records/Remedies";
import { KINDS } from "../review/terms";
import { Badge } from "../ui/Badge";
import { Clamp } from "../ui/Clamp";
import { Part, Section } from "../ui/Page";
import { Empty } from "../ui/States";
import { Bullets, Facts, Fold, OutsideLink } from "../ui/Text";
import { gradeOf, isMatch, isPossible, likelihood } from "./terms";

const RECALLED_BY = { hindsight: "by Hindsight", keyword: "by keyword", none: "" };

const POSSIBLE_SHOWN = 3;

export function Precedents({ recall, wide }: { recall: Recall; wide?: boolean }) {
  const possible = recall.precedents.filter(isPossible).slice(0, POSSIBLE_SHOWN);
  const relevant = [...recall.precedents.filter(isMatch), ...possible];
  const others = recall.precedents.filter((precedent) => !relevant.includes(precedent));
  const size = count(recall.memory_size, "incident");
  const cards = (precedents: Precedent[]) => (
    <ul className={`grid items-start gap-3 ${wide ? "md:grid-cols-2" : ""}`}>
      {precedents.map((precedent) => (
        <PrecedentCard key={precedent.id} precedent={precedent} />
      ))}
    </ul>
  );
  return (
    <Section
      bare
      title="Precedents"
      aside={recall.memory_size > 0 && `Searched ${size} ${RECALLED_BY[recall.recalled_by]}`}
    >
      {relevant.length > 0 ? (
        cards(relevant)
      ) : recall.memory_size > 0 ? (
        <Empty icon={SearchX} title="Nothing like this has been recorded">
          Once it is over, resolve it here, and the next one will have a precedent.
        </Empty>
      ) : (
        <NoHistory />
      )}
      {others.length > 0 && (
        <Fold
          summary={
            others.some(isPossible)
              ? `${others.length} less likely`
              : count(others.length, "weak match", "weak matches")
          }
        >
          {cards(others)}
        </Fold>
      )}
    </Section>
  );
}

function PrecedentCard({ precedent }: { precedent: Precedent }) {
  const { label, tone } = gradeOf(precedent);
  const source = webAddress(precedent.source_url);
  const account = precedent.root_cause ?? precedent.summary;
  return (
    <li className="card space-y-3 p-4">
      <div>
        <div className="mb-1.5 flex flex-wrap items-center gap-x-2 gap-y-1 text-xs text-muted">
          <Badge tone={tone}>{label}</Badge>
          <span>
            <Facts
              items={[
                likelihood(precedent.probability),
                precedent.service,
                day(precedent.occurred_at),
                precedent.id,
                source && <OutsideLink href={source}>Original</OutsideLink>,
              ]}
            />
          </span>
        </div>
        <h3 className="leading-snug font-semibold">
          <IncidentLink id={precedent.id}>{precedent.title}</IncidentLink>
        </h3>
      </div>
      {account && (
        <Clamp lines="line-clamp-4" className="text-sm">
          <span className="font-semibold">{precedent.root_cause ? "Cause" : "Seen"}: </span>
          {account}
        </Clamp>
      )}
      {precedent.contributing_factors.length > 0 && (
        <Part title="Contributing factors">
          <Bullets items={precedent.contributing_factors} />
        </Part>
      )}
      {Object.entries(KINDS).map(([kind, { possibly }]) => {
        const best = precedent.findings.find((finding) => finding.kind === kind);
        return (
          best && (
            <blockquote key={kind} className="border-l-2 border-edge pl-3 text-sm">
              <Clamp lines="line-clamp-4">
                <span className="font-semibold">{possibly}: </span>“{best.quote}”
              </Clamp>
            </blockquote>
          )
        );
      })}
      {(precedent.findings.length ? [] : precedent.excerpts).map((excerpt, index) => (
        <blockquote key={index} className="border-l-2 border-edge pl-3 text-sm">
          <Clamp lines="line-clamp-4">{excerpt}</Clamp>
        </blockquote>
      ))}
      <Remedies remedies={precedent.remedies} notes />
      {precedent.reasons.length > 0 && (
        <p className="border-t pt-2.5 text-xs text-muted">
          <Facts items={precedent.reasons.map(capital)} />
        </p>
      )}
    </li>
  );
}
