import { useState } from "react";
import { ForRole } from "../access/ForRole";
import { useRecordChange, type Live } from "../api/live";
import { dayAndTime, webAddress } from "../lib/format";
import { useAuthor } from "../records/author";
import { Button } from "../ui/Button";
import { TextField } from "../ui/Field";
import { Form } from "../ui/Form";
import { ErrorNotice } from "../ui/Notice";
import { Section } from "../ui/Page";
import { Facts, Fold, OutsideLink } from "../ui/Text";

export function Changes({ live: { incident, changes } }: { live: Live }) {
  const { service, status } = incident;
  if (!service) return null;
  return (
    <Section title="What changed" aside="From a day before it began">
      {!changes.length && <p className="text-sm text-muted">No change to {service} is recorded.</p>}
      {changes.map(({ id, summary, at, author, url }) => {
        const address = webAddress(url);
        const details = address && <OutsideLink href={address}>Details</OutsideLink>;
        return (
          <div key={id} className="text-sm">
            <p>{summary}</p>
            <p className="text-xs text-muted">
              <Facts items={[dayAndTime(at), author, details]} />
            </p>
          </div>
        );
      })}
      {status === "open" && (
        <ForRole least="responder">
          <Fold summary="Record a change">
            <NewChange service={service} />
          </Fold>
        </ForRole>
      )}
    </Section>
  );
}

function NewChange({ service }: { service: string }) {
  const [summary, setSummary] = useState("");
  const [at, setAt] = useState("");
  const record = useRecordChange(useAuthor());
  const submit = () =>
    record.mutate(
      { service, summary, at: at ? `${at}:00Z` : null },
      { onSuccess: () => setSummary((now) => (now === summary ? "" : now)) },
    );
  return (
    <Form className="space-y-3" busy={record.isPending} onSubmit={submit}>
      <TextField label="The change" required value={summary} onChange={setSummary} />
      <TextField
        label="When (UTC)"
        hint="Leave it empty for now."
        type="datetime-local"
        value={at}
        onChange={setAt}
      />
      <ErrorNotice error={record.error} title="Not saved." />
      <Button type="submit" busy={record.isPending}>
        Record
      </Button>
    </Form>
  );
}
