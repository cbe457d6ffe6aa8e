import { Upload } from "lucide-react";
import { useState } from "react";
import { useImport, useImportPreview } from "../api/imports";
import { useServices } from "../api/incidents";
import { HistoryPage } from "../history/HistoryPage";
import { count, lines } from "../lib/format";
import { useAuthor } from "../records/author";
import { Button, ButtonLink } from "../ui/Button";
import { Select, TextArea, TextField } from "../ui/Field";
import { DropZone, FileButton } from "../ui/Files";
import { Form } from "../ui/Form";
import { ErrorNotice, Notice } from "../ui/Notice";
import { Actions, Section } from "../ui/Page";
import { Waiting } from "../ui/States";
import { Fold } from "../ui/Text";
import { ImportPreview } from "./ImportPreview";

const ORDERS = { "": "Ask if it is unclear", dmy: "Day first", mdy: "Month first" };

export function ImportPage() {
  const author = useAuthor();
  const known = useServices();
  const [files, setFiles] = useState<File[]>([]);
  const [typed, setTyped] = useState({ service: "", date_order: "", timezone: "UTC", columns: "" });
  const [services, setServices] = useState<Record<string, string>>({});

  function upload(chosen: File[]) {
    const pairs = lines(typed.columns).map((line) => line.split(/\s*=\s*(.*)/, 2));
    const columns = Object.fromEntries(pairs.map(([field = "", header = ""]) => [field, header]));
    const options = { ...typed, date_order: typed.date_order || null, columns, services };
    return { files: chosen, options, author };
  }
  const preview = useImportPreview();
  const store = useImport(preview.reset);
  function read(chosen: File[]) {
    setFiles(chosen);
    store.reset();
    preview.mutate(upload(chosen));
  }
  const option = (name: keyof typeof typed) => ({
    value: typed[name],
    onChange(value: string) {
      setTyped({ ...typed, [name]: value });
      preview.reset(); // it no longer shows what would be imported
    },
  });
  const changes = preview.data ? preview.data.records.length : 0;

  return (
    <HistoryPage>
      <DropZone onFiles={read}>
        <Section title="Files" aside={files.length > 0 && count(files.length, "file")}>
          <p className="text-sm text-muted">
            Markdown postmortems, CSV or Excel (Jira, ServiceNow, PagerDuty or your own), JSON,
            GitHub issues or Statuspage. Drop them here. Nothing is stored until you say so.
          </p>
          <FileButton icon={Upload} onFiles={read}>
            Choose files
          </FileButton>
          <Form className="space-y-3" onSubmit={() => files.length > 0 && read(files)}>
            <div className="grid gap-3 sm:grid-cols-3">
              <TextField
                label="Service, where none is named"
                suggestions={known}
                {...option("service")}
              />
              <Select label="Dates such as 03/04" options={ORDERS} {...option("date_order")} />
              <TextField label="Time zone, where none is given" {...option("timezone")} />
            </div>
            <Fold summary="Name the columns yourself">
              <TextArea label="Columns" placeholder="title = Headline" {...option("columns")} />
            </Fold>
            {files.length > 0 && !preview.data && !preview.isPending && !store.data && (
              <Button type="submit">Preview</Button>
            )}
          </Form>
        </Section>
      </DropZone>
      {preview.isPending && <Waiting>Reading…</Waiting>}
      {preview.data && (
        <ImportPreview report={preview.data} services={services} onServices={setServices} />
      )}
      <ErrorNotice error={preview.error ?? store.error} title="Not imported." />
      {changes > 0 && (
        <Button look="primary" busy={store.isPending} onClick={() => store.mutate(upload(files))}>
          Import {count(changes, "incident")}
        </Button>
      )}
      {store.data && (
        <>
          <Notice tone="good" role="status" title="Imported.">
            {store.data.created} new, {store.data.updated} updated, {store.data.unchanged}{" "}
            unchanged.
          </Notice>
          <Actions>
            <ButtonLink to="/history">See the history</ButtonLink>
          </Actions>
        </>
      )}
    </HistoryPage>
  );
}
