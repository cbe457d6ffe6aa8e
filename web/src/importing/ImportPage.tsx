import { Upload } from "lucide-react";
import { useState } from "react";
import { useImport, useImportPreview } from "../api/imports";
import { useServices } from "../api/incidents";
import type { Schemas } from "../api/types";
import { HistoryPage } from "../history/HistoryPage";
import { count, lines } from "../lib/format";
import { useAuthor } from "../records/author";
import { Button, ButtonLink } from "../ui/Button";
import { Select, TextArea, TextField } from "../ui/Field";
import { DropZone, FileButton } from "../ui/Files";
import { Form } from "../ui/Form";
import { ErrorNotice, Notice } from "../ui/Notice";
import { Actions, Section, StickyActions } from "../ui/Page";
import { Waiting } from "../ui/States";
import { Fold } from "../ui/Text";
import { carriedOver, type Choices, NO_CHOICES, type ReadRecord } from "./choices";
import { Duplicates } from "./Duplicates";
import { ImportReport } from "./ImportReport";

const ORDERS = { "": "Ask if it is unclear", dmy: "Day first", mdy: "Month first" };
const ENCODINGS = ["utf-8", "cp1252", "cp1250", "cp1251", "shift_jis", "gb18030", "mac_roman"];
const UNTYPED = { service: "", date_order: "", timezone: "UTC", columns: "", encoding: "" };

export function ImportPage() {
  const author = useAuthor();
  const known = useServices();
  const [files, setFiles] = useState<File[]>([]);
  const [typed, setTyped] = useState(UNTYPED);
  const [choices, setChoices] = useState(NO_CHOICES);
  // It stays on the page while the next one is made.
  const [shown, setShown] = useState<Schemas["ImportReport"]>();
  const [lastRead, setLastRead] = useState<ReadRecord[]>([]);
  const preview = useImportPreview();
  const store = useImport();

  function upload(chosen: File[], { services, leftOut, sheets }: Choices) {
    const pairs = lines(typed.columns).map((line) => line.split(/\s*=\s*(.*)/, 2));
    const columns = Object.fromEntries(pairs.map(([field = "", header = ""]) => [field, header]));
    const leave_out = leftOut.map(({ id }) => id);
    const date_order = typed.date_order || null;
    const options = { ...typed, date_order, columns, services, leave_out, sheets };
    return { files: chosen, options, author };
  }
  /** Every choice is previewed again, so that the page always shows what Import would do. */
  function choose(next: Choices, chosen = files) {
    setChoices(next);
    store.reset();
    preview.mutate(upload(chosen, next), {
      onSuccess(report) {
        setShown(report);
        setLastRead(report.records);
      },
    });
  }
  function read(chosen: File[]) {
    setFiles(chosen);
    setShown(undefined);
    choose(NO_CHOICES, chosen);
  }
  /** Under other options, the records are read whole first, to find those that were left out. */
  function readAgain() {
    const whole = { ...NO_CHOICES, sheets: choices.sheets };
    if (
      !choices.leftOut.length &&
      !choices.unread?.length &&
      !Object.keys(choices.services).length
    ) {
      return choose(whole);
    }
    preview.mutate(upload(files, whole), {
      onSuccess: ({ records }) => choose(carriedOver(choices, lastRead, records)),
    });
  }
  const option = (name: keyof typeof typed) => ({
    value: typed[name],
    onChange(value: string) {
      setTyped({ ...typed, [name]: value });
      // Records may be read otherwise now, and under other ids.
      setShown(undefined);
      preview.reset();
    },
  });
  const stored = store.data;
  const importable = shown ? shown.created + shown.updated + shown.unchanged : 0;

  return (
    <HistoryPage>
      <DropZone onFiles={read}>
        <Section title="Files" aside={files.length > 0 && count(files.length, "file")}>
          <p className="text-sm text-muted">
            Postmortems (Markdown, PDF, Word, HTML, wiki markup, or a ZIP of them), CSV or Excel
            (Jira, ServiceNow, PagerDuty or your own), JSON, GitHub issues or status pages. Drop
            them here. Nothing is stored until you say so.
          </p>
          <FileButton icon={Upload} onFiles={read}>
            Choose files
          </FileButton>
          <Form className="space-y-3" onSubmit={() => files.length > 0 && readAgain()}>
            <div className="grid gap-3 sm:grid-cols-3">
              <TextField
                label="Service, where none is named"
                suggestions={known}
                {...option("service")}
              />
              <Select label="Dates such as 03/04" options={ORDERS} {...option("date_order")} />
              <TextField label="Time zone, where none is given" {...option("timezone")} />
            </div>
            <Fold summary="Name the columns or the encoding yourself">
              <TextArea
                label="Columns"
                hint="One to a line. With nothing after the sign, that field is not read."
                placeholder="title = Headline"
                {...option("columns")}
              />
              <TextField
                label="Encoding"
                className="max-w-xs"
                placeholder="Detected"
                suggestions={ENCODINGS}
                {...option("encoding")}
              />
            </Fold>
            {files.length > 0 && !preview.isPending && (!shown || preview.isError) && (
              <Button type="submit">Preview</Button>
            )}
          </Form>
        </Section>
      </DropZone>
      {preview.isPending && !shown && <Waiting>Reading…</Waiting>}
      {stored && (
        <>
          <Notice tone="good" role="status" autoFocus title="Imported.">
            {stored.created} new, {stored.updated} updated, {stored.unchanged} unchanged.
          </Notice>
          <Actions>
            <ButtonLink to="/history">See the history</ButtonLink>
            {stored.preview.to_review > 0 && (
              <ButtonLink to="/history/review">Review the causes and fixes</ButtonLink>
            )}
          </Actions>
        </>
      )}
      {(stored || !shown) && <Duplicates />}
      {stored && <ImportReport report={stored} choices={choices} />}
      {shown && !stored && (
        <ImportReport report={shown} choices={choices} onChoices={choose} old={!preview.data} />
      )}
      <ErrorNotice autoFocus error={preview.error ?? store.error} title="Not imported." />
      {importable > 0 && !stored && !preview.isError && (
        <StickyActions>
          <Button
            look="primary"
            busy={store.isPending || preview.isPending}
            onClick={() => store.mutate(upload(files, choices))}
          >
            Import {count(importable, "incident")}
          </Button>
        </StickyActions>
      )}
    </HistoryPage>
  );
}
