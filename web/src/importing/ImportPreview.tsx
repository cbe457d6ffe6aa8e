import { useState } from "react";
import type { Schemas } from "../api/types";
import { count, day, number } from "../lib/format";
import type { Tone } from "../ui/Badge";
import { Button } from "../ui/Button";
import { Checkbox } from "../ui/Field";
import { Notice } from "../ui/Notice";
import { Section } from "../ui/Page";
import { Pager } from "../ui/Pager";
import { Bullets, Facts } from "../ui/Text";

const PAGE = 10;
const NOTICES = 50;

interface Props {
  report: Schemas["ImportReport"];
  /** By record id: the proposed services that were confirmed. */
  services: Record<string, string>;
  onServices: (services: Record<string, string>) => void;
}

export function ImportPreview({ report, services, onServices }: Props) {
  const [offset, setOffset] = useState(0);
  const { preview, records, created, updated, unchanged } = report;
  const gaps = Object.entries({
    "without a date": preview.without_date,
    "without a service": preview.without_service,
    "without a stated cause": preview.without_cause,
    "without a fix": preview.without_fix,
    "still open": preview.open,
  }).map(([gap, records]) => records > 0 && `${number(records)} ${gap}`);
  const proposed = records.flatMap(({ id, proposed_service }) =>
    proposed_service ? [[id, proposed_service] as const] : [],
  );
  const refused = report.refused.map(({ id, reason }) => ({ file: id, line: null, reason }));
  return (
    <Section title="Preview" aside={`${created} new, ${updated} to update, ${unchanged} unchanged`}>
      <p className="text-sm">
        <Facts items={[count(preview.total, "incident"), ...gaps]} />
      </p>
      <Notices title="Refused" tone="bad" notices={[...report.problems, ...refused]} />
      <Notices title="Warnings" tone="warn" notices={report.warnings} />
      <Notices title="Skipped" tone="neutral" notices={report.skipped} />
      {proposed.length > 1 && (
        <Button small onClick={() => onServices(Object.fromEntries(proposed))}>
          Accept {count(proposed.length, "proposed service")}
        </Button>
      )}
      <ul className="divide-y text-sm">
        {records.slice(offset, offset + PAGE).map((record) => {
          const { id, service, proposed_service: proposal } = record;
          const lacks = [!record.has_cause && "no cause", !record.has_fix && "no fix"];
          return (
            <li key={id} className="py-2">
              <p className="font-medium">{record.title}</p>
              <p className="text-xs text-muted">
                <Facts items={[id, service, day(record.occurred_at), record.status, ...lacks]} />
              </p>
              {proposal && (
                <Checkbox
                  checked={Boolean(services[id])}
                  onChange={(on) => onServices({ ...services, [id]: on ? proposal : "" })}
                >
                  The service is {proposal}
                </Checkbox>
              )}
            </li>
          );
        })}
      </ul>
      <Pager offset={offset} size={PAGE} total={records.length} onChange={setOffset} />
    </Section>
  );
}

function Notices(props: { title: string; tone: Tone; notices: Schemas["Notice"][] }) {
  const { title, tone, notices } = props;
  if (!notices.length) return null;
  const items = notices
    .slice(0, NOTICES)
    .map(({ file, line, reason }) => `${file}${line ? `, line ${line}` : ""}: ${reason}`);
  const more = notices.length - items.length;
  return (
    <Notice tone={tone} title={`${title} (${number(notices.length)})`}>
      <Bullets items={more ? [...items, `and ${number(more)} more`] : items} />
    </Notice>
  );
}
