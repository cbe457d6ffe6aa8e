import { Link } from "react-router";
import type { ReplayReport } from "../../api/types";
import { casePath } from "../../app/paths";
import { day } from "../../lib/format";
import { useAddressQuery } from "../../lib/query";
import { Badge } from "../../ui/Badge";
import { Choice } from "../../ui/Choice";
import { Section } from "../../ui/Page";
import { Pager } from "../../ui/Pager";
import { Facts } from "../../ui/Text";
import { CHANGES } from "../terms";

const PAGE = 15;

/** Every case of a replay, those that memory harmed first. */
export function Cases({ run, report }: { run: string; report: ReplayReport }) {
  const query = useAddressQuery();
  const groups = Object.entries(CHANGES)
    .map(([change, term]) => ({
      change,
      term,
      cases: report.cases.filter((one) => one.change === change),
    }))
    .filter(({ cases }) => cases.length);
  const wanted = groups.find(({ change }) => change === query.get("change"));
  const shown = wanted?.cases ?? groups.flatMap(({ cases }) => cases);
  return (
    <Section title="Cases" aside={`memory against ${report.baseline}`}>
      <Choice
        label="Cases to show"
        value={wanted?.change ?? ""}
        onChange={(change) => query.set({ change })}
        options={[
          { value: "", label: `All ${report.cases.length}` },
          ...groups.map(({ change, term, cases }) => ({
            value: change,
            label: `${term.label} ${cases.length}`,
          })),
        ]}
      />
      <ul className="divide-y">
        {shown.slice(query.offset, query.offset + PAGE).map((one) => (
          <li key={one.case} className="flex items-start justify-between gap-3 py-2 text-sm">
            <div className="min-w-0">
              <Link to={casePath(run, one.case)} className="link font-medium">
                {one.title}
              </Link>
              <p className="text-xs leading-6 text-muted">
                <Facts items={[one.service, day(one.occurred_at), one.category]} />
              </p>
            </div>
            <Badge tone={CHANGES[one.change].tone}>{CHANGES[one.change].label}</Badge>
          </li>
        ))}
      </ul>
      <Pager
        offset={query.offset}
        size={PAGE}
        total={shown.length}
        onChange={(offset) => query.set({ offset })}
      />
    </Section>
  );
}
