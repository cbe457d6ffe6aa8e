import type { Schemas } from "../api/types";
import { count, number } from "../lib/format";
import type { Tone } from "../ui/Badge";
import { Checkbox } from "../ui/Field";
import { Notice } from "../ui/Notice";
import { Section } from "../ui/Page";
import { Bullets, Facts, Fold } from "../ui/Text";
import { type Choices, place } from "./choices";
import { ImportedRecords } from "./ImportedRecords";

const NOTICES = 10;

interface Props {
  report: Schemas["ImportReport"];
  choices: Choices;
  /** Of a preview. */
  onChoices?: (choices: Choices) => void;
  /** The choices have changed since it was made. */
  old?: boolean;
}

/** What an import will do, or has done. */
export function ImportReport({ report, choices, onChoices, old }: Props) {
  const { preview, created, updated, unchanged, dry_run } = report;
  const gaps = Object.entries({
    "without a date": preview.without_date,
    "without a service": preview.without_service,
    "without a cause": preview.without_cause,
    "without a fix": preview.without_fix,
    "still open": preview.open,
  }).map(([gap, records]) => records > 0 && `${number(records)} ${gap}`);
  const told = (notices: Schemas["Notice"][]) => notices.map((n) => `${place(n)}: ${n.reason}`);
  const refused = report.refused.map((refusal) => `${refusal.place}: ${refusal.reason}`);
  const encodings = Object.entries(report.encodings).map(
    ([file, name]) => `${file}: read as ${name}. If its text looks wrong, set the encoding.`,
  );
  const unused = report.tables
    .filter((table) => table.unused_columns.length)
    .map((table) => `${place(table)}: ${table.unused_columns.join(", ")}`);
  const counts = `${created} new, ${updated} to update, ${unchanged} unchanged`;
  return (
    <Section title={dry_run ? "Preview" : "Result"} aside={dry_run && (old ? "…" : counts)}>
      <p className="text-sm">
        <Facts items={[count(preview.total, "incident"), ...gaps]} />
      </p>
      {report.model_notice && <p className="text-sm">{report.model_notice}</p>}
      <Notices title="Refused" tone="bad" items={[...told(report.problems), ...refused]} />
      <Notices title="Warnings" tone="warn" items={told(report.warnings)} />
      <Notices title="Not UTF-8" tone="neutral" items={encodings} />
      <Notices title="Columns not used" tone="neutral" items={unused} />
      <Notices title="Skipped" tone="neutral" items={told(report.skipped)} />
      {onChoices && <Sheets tables={report.tables} choices={choices} onChoices={onChoices} />}
      <ImportedRecords records={report.records} choices={choices} onChoices={onChoices} />
    </Section>
  );
}

function Sheets(props: {
  tables: Schemas["TableReading"][];
  choices: Choices;
  onChoices: (choices: Choices) => void;
}) {
  const { tables, choices, onChoices } = props;
  const sheets = tables.filter(({ sheet }) => sheet);
  if (sheets.length < 2) return null;
  const name = ({ file, sheet }: Schemas["TableReading"]) => `${file}[${sheet}]`;
  const chosen = choices.sheets ?? sheets.filter(({ read }) => read).map(name);
  function tick(sheet: string, on: boolean) {
    const gone = (at: string) => !on && at.startsWith(sheet);
    onChoices({
      ...choices,
      sheets: on ? [...chosen, sheet] : chosen.filter((other) => other !== sheet),
      leftOut: choices.leftOut.filter((record) => !gone(record.place)),
    });
  }
  return (
    <fieldset className="min-w-0">
      <legend className="text-sm font-medium">Sheets to read</legend>
      {sheets.map((table) => (
        <Checkbox
          key={name(table)}
          checked={chosen.includes(name(table))}
          disabled={chosen.length === 1 && chosen.includes(name(table))}
          onChange={(on) => tick(name(table), on)}
        >
          {place(table)}
        </Checkbox>
      ))}
    </fieldset>
  );
}

function Notices({ title, tone, items }: { title: string; tone: Tone; items: string[] }) {
  if (!items.length) return null;
  const more = items.slice(NOTICES);
  return (
    <Notice tone={tone} title={`${title} (${number(items.length)})`}>
      <Bullets items={items.slice(0, NOTICES)} />
      {more.length > 0 && (
        <Fold summary={`${number(more.length)} more`}>
          <Bullets items={more} />
        </Fold>
      )}
    </Notice>
  );
}
