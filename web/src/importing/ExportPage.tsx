import { Download } from "lucide-react";
import { useExport } from "../api/imports";
import { HistoryPage } from "../history/HistoryPage";
import { Button } from "../ui/Button";
import { ErrorNotice } from "../ui/Notice";
import { Section } from "../ui/Page";

const FORMATS = [
  {
    format: "jsonl",
    name: "JSON Lines",
    holds:
      "Every record, with its revisions, timeline, sources and decisions. An admin who imports it brings all of that back.",
  },
  {
    format: "csv",
    name: "CSV",
    holds:
      "One row for each record, for a spreadsheet. Importing it again changes only the cells that you edited, unless a person gave that field here.",
  },
] as const;

export function ExportPage() {
  const exporting = useExport();
  return (
    <HistoryPage>
      <div className="grid items-start gap-4 md:grid-cols-2">
        {FORMATS.map(({ format, name, holds }) => (
          <Section key={format} title={name}>
            <p className="text-sm text-muted">{holds}</p>
            <Button
              icon={Download}
              busy={exporting.isPending && exporting.variables === format}
              onClick={() => exporting.mutate(format)}
            >
              Export as {name}
            </Button>
          </Section>
        ))}
      </div>
      <p className="text-sm text-muted">
        Neither holds runbooks, deploys or saved diagnoses. A backup has everything: run{" "}
        <code>oncall backup</code>.
      </p>
      <ErrorNotice error={exporting.error} title="Not exported." />
    </HistoryPage>
  );
}
