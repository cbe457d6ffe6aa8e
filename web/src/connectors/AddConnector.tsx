import { useState } from "react";
import { type ConnectorConfig, useAddConnector } from "../api/connectors";
import type { Schemas } from "../api/types";
import { day, lines, number, webAddress } from "../lib/format";
import { useAuthor } from "../records/author";
import { Button } from "../ui/Button";
import { Choice } from "../ui/Choice";
import { Checkbox, Select, TextArea, TextField } from "../ui/Field";
import { Form } from "../ui/Form";
import { ErrorNotice, Notice } from "../ui/Notice";
import { Actions, Part, Section } from "../ui/Page";
import { Bullets, Facts, Fold, OutsideLink } from "../ui/Text";
import { type Kind, KINDS } from "./kinds";

const BY_KIND = new Set(Object.values(KINDS).flatMap(({ settings }) => settings));
const DATE_ORDERS = { "": "As the files show", dmy: "Day first", mdy: "Month first" };

/** The form for a new connector. It is added only as it was last previewed. */
export function AddConnector({ onClose }: { onClose: () => void }) {
  const [kind, setKind] = useState<Kind>("git");
  const [typed, setTyped] = useState<Record<string, string>>({});
  const adding = useAddConnector(useAuthor());

  const applies = (name: string) => !BY_KIND.has(name) || KINDS[kind].settings.includes(name);
  const given = (name: string) => (applies(name) && typed[name]?.trim()) || undefined;
  const set = (name: string) => (value: string) => setTyped({ ...typed, [name]: value });
  const bound = (name: string) => ({ value: typed[name] ?? "", onChange: set(name) });
  const field = (name: string, label: string, hint?: string, required = false) =>
    applies(name) && <TextField {...{ label, hint, required }} {...bound(name)} />;

  const config = {
    ...Object.fromEntries(Object.keys(typed).map((name) => [name, given(name)])),
    kind,
    paths: lines(given("paths") ?? ""),
    labels: lines(given("labels")?.replaceAll(",", "\n") ?? ""),
    runbooks: Boolean(given("runbooks")),
  } as ConnectorConfig;
  const isChecked = JSON.stringify(adding.variables?.config) === JSON.stringify(config);
  const preview = isChecked ? adding.data : undefined;
  const submit = () =>
    adding.mutate({ config, dry_run: !preview }, { onSuccess: (p) => p.dry_run || onClose() });

  return (
    <Section title="Add a connector">
      <Form busy={adding.isPending} onSubmit={submit}>
        <Choice
          label="Kind of source"
          options={Object.entries(KINDS).map(([value, { label }]) => ({ value, label }))}
          value={kind}
          onChange={(value) => setKind(value as Kind)}
        />
        <div className="grid gap-4 sm:grid-cols-2">
          {field("name", "Name", "Such as postmortems.", true)}
          {field("url", "Address", KINDS[kind].address, true)}
          {field("branch", "Branch", "By default, the repository's own.")}
          {applies("paths") && (
            <TextArea label="Paths" hint="One a line. By default, all." {...bound("paths")} />
          )}
          {field("query", "Query", "In JQL, such as project = OPS AND type = Incident.", true)}
          {field("labels", "Labels", "With commas between them. An issue needs all.", true)}
          {field(
            "token_env",
            "Variable that holds the token",
            "Its name on the server, which starts with ONCALL_CONNECTOR_. Not the token itself.",
          )}
          {field("user", "The token's account", "For Atlassian, an e-mail address.")}
        </div>
        {applies("runbooks") && (
          <Checkbox checked={!!typed.runbooks} onChange={(on) => set("runbooks")(on ? "yes" : "")}>
            These are runbooks, not postmortems
          </Checkbox>
        )}
        <Fold summary="More settings">
          <div className="grid gap-4 sm:grid-cols-2">
            {field("every_minutes", "Minutes between syncs", "By default, 15.")}
            {field("service", "Service", "For records that name none.")}
            {field("timezone", "Time zone", "Of times written without one. By default, UTC.")}
            <Select label="Date order" options={DATE_ORDERS} {...bound("date_order")} />
            {field(
              "link",
              "A file's web address",
              "With {path}, if the preview's links are wrong.",
            )}
            {field("api_url", "The API's address", "If it is not at the usual place.")}
          </div>
        </Fold>
        {preview && <Preview preview={preview} />}
        <ErrorNotice error={isChecked ? adding.error : null} title="Not added." />
        <Actions>
          <Button look="primary" type="submit" busy={adding.isPending}>
            {preview ? "Add it" : "Check and preview"}
          </Button>
          <Button onClick={onClose}>Cancel</Button>
        </Actions>
      </Form>
    </Section>
  );
}

function Preview({ preview }: { preview: Schemas["ConnectorPreview"] }) {
  const records = preview.records.map(({ title, link, occurred_at, cause }) => {
    const href = webAddress(link);
    const name = href ? <OutsideLink href={href}>{title}</OutsideLink> : title;
    return <Facts items={[name, occurred_at && day(occurred_at), cause]} />;
  });
  return (
    <div role="status" className="space-y-3">
      <Part title={`Found ${number(preview.listed)}${records.length ? ". A sample" : ""}`}>
        <Bullets items={[...records, ...preview.notes]} />
      </Part>
      <Notice tone="warn">{preview.notices.join(" ")}</Notice>
    </div>
  );
}
