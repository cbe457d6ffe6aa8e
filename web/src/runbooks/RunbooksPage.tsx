import { BookOpen, Upload } from "lucide-react";
import { useState } from "react";
import { Link, useNavigate } from "react-router";
import { ForRole } from "../access/ForRole";
import { useServices } from "../api/incidents";
import { useDeleteRunbook, useImportRunbooks, useRunbook, useRunbooks } from "../api/runbooks";
import { HistoryPage } from "../history/HistoryPage";
import { count, webAddress } from "../lib/format";
import { useAddressQuery } from "../lib/query";
import { useAuthor } from "../records/author";
import { DeleteButton } from "../ui/DeleteButton";
import { TextField } from "../ui/Field";
import { DropZone, FileButton } from "../ui/Files";
import { ErrorNotice, Notice } from "../ui/Notice";
import { Page, Section } from "../ui/Page";
import { Empty, Loaded, Waiting } from "../ui/States";
import { Bullets, Facts, OutsideLink, Prose } from "../ui/Text";
import { runbookPath, Steps } from "./Steps";

export function RunbooksPage() {
  const id = useAddressQuery().get("id");
  return id ? <OneRunbook id={id} /> : <AllRunbooks />;
}

function AllRunbooks() {
  const runbooks = useRunbooks();
  return (
    <HistoryPage>
      <ForRole least="responder">
        <AddRunbooks />
      </ForRole>
      <Loaded query={runbooks}>
        {(found) =>
          found.length ? (
            <Section title={count(found.length, "runbook")}>
              <Bullets
                items={found.map(({ id, title, service }) => (
                  <>
                    <Link to={runbookPath(id)} className="link">
                      {title}
                    </Link>{" "}
                    <span className="text-muted">· {service ?? "any service"}</span>
                  </>
                ))}
              />
            </Section>
          ) : (
            <Empty icon={BookOpen} title="There are no runbooks yet">
              A diagnosis shows the steps of the one that fits its report.
            </Empty>
          )
        }
      </Loaded>
    </HistoryPage>
  );
}

function AddRunbooks() {
  const [service, setService] = useState("");
  const known = useServices();
  const store = useImportRunbooks(useAuthor());
  const add = (files: File[]) => store.mutate({ files, service });
  const done = store.data;
  const left = done ? [...done.problems, ...done.skipped] : [];
  return (
    <DropZone onFiles={add}>
      <Section title="Add runbooks">
        <p className="text-sm text-muted">
          Markdown, text, HTML, Word, PDF, or a ZIP of them. Drop them here. A file of the same name
          replaces its earlier version.
        </p>
        <div className="max-w-xs">
          <TextField
            label="Service, if they are for just one"
            suggestions={known}
            value={service}
            onChange={setService}
          />
        </div>
        <FileButton icon={Upload} onFiles={add}>
          Choose files
        </FileButton>
        {store.isPending && <Waiting>Reading…</Waiting>}
        <ErrorNotice error={store.error} title="Not imported." />
        {done && (
          <Notice tone={done.problems.length ? "warn" : "good"} role="status">
            {done.created.length} new, {done.replaced.length} replaced
            {done.replaced.length > 0 && ` (${done.replaced.join(", ")})`}, {done.unchanged.length}{" "}
            unchanged.
            {left.length > 0 && <Bullets items={left.map((one) => `${one.file}: ${one.reason}`)} />}
          </Notice>
        )}
      </Section>
    </DropZone>
  );
}

function OneRunbook({ id }: { id: string }) {
  const navigate = useNavigate();
  const erasing = useDeleteRunbook(id, () => void navigate("/history/runbooks"));
  return (
    <Loaded query={useRunbook(id)}>
      {({ title, service, source_url, about, steps }) => {
        const original = webAddress(source_url);
        const source = original ? <OutsideLink href={original}>Original</OutsideLink> : source_url;
        return (
          <Page narrow compact title={title} lead={<Facts items={[service, source]} />}>
            {about && (
              <Section title="When it applies">
                <Prose>{about}</Prose>
              </Section>
            )}
            <Section title="Steps">
              <Steps steps={steps} />
            </Section>
            <DeleteButton question="Delete this runbook?" erasing={erasing} />
          </Page>
        );
      }}
    </Loaded>
  );
}
