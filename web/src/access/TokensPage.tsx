import { useState } from "react";
import { type Role, useCreateToken, useMe, useRevokeToken, useTokens } from "../api/access";
import { day } from "../lib/format";
import { Button } from "../ui/Button";
import { CopyButton } from "../ui/CopyButton";
import { Dialog } from "../ui/Dialog";
import { Select, TextField } from "../ui/Field";
import { Form } from "../ui/Form";
import { ErrorNotice, Notice } from "../ui/Notice";
import { Actions, Page, Section } from "../ui/Page";
import { Loaded } from "../ui/States";
import { Table } from "../ui/Table";

const ROLES: Record<Role, string> = {
  viewer: "Viewer: reads and searches",
  responder: "Responder: also diagnoses, writes and imports",
  admin: "Admin: also deletes, restores and manages tokens",
};

export function TokensPage() {
  const tokens = useTokens();
  return (
    <Page
      title="Tokens"
      lead="Give each person or program its own, so that changes bear its name."
      narrow
    >
      <NewToken />
      <Section title="In use">
        <Loaded query={tokens}>
          {(all) =>
            all.length ? (
              <Table
                label="Tokens"
                columns={["Name", "Role", "Since", "Action"]}
                rows={all.map(({ name, role, created_at }) => [
                  name,
                  role,
                  day(created_at),
                  <Revoke key={name} name={name} />,
                ])}
              />
            ) : (
              <p className="text-muted">There are no personal tokens yet.</p>
            )
          }
        </Loaded>
      </Section>
    </Page>
  );
}

function NewToken() {
  const [name, setName] = useState("");
  const [role, setRole] = useState<Role>("viewer");
  const creating = useCreateToken();
  const made = creating.data;
  return (
    <Section title="New token">
      <Form
        className="space-y-3"
        onSubmit={() => creating.mutate({ name, role }, { onSuccess: () => setName("") })}
      >
        <TextField label="Name" required maxLength={100} value={name} onChange={setName} />
        <Select label="Role" options={ROLES} value={role} onChange={(r) => setRole(r as Role)} />
        <ErrorNotice error={creating.error} />
        <Button type="submit" look="primary" busy={creating.isPending}>
          Make the token
        </Button>
      </Form>
      {made && (
        <Notice
          tone="good"
          role="status"
          title={`Copy ${made.name}'s token now. It is not shown again.`}
        >
          <code className="my-2 block break-all">{made.token}</code>
          <CopyButton label="Copy the token" text={() => made.token} />
        </Notice>
      )}
    </Section>
  );
}

function Revoke({ name }: { name: string }) {
  const [asking, setAsking] = useState(false);
  const isOwn = useMe().data?.caller?.name === name;
  const revoking = useRevokeToken({ isOwn });
  const close = () => setAsking(false);
  return (
    <>
      <Button look="danger" small aria-label={`Revoke ${name}`} onClick={() => setAsking(true)}>
        Revoke
      </Button>
      {asking && (
        <Dialog title={`Revoke ${name}'s token?`} onClose={close}>
          <p>It stops working at once, and cannot be brought back.</p>
          {isOwn && (
            <Notice tone="warn" role="alert" title="This is your own token.">
              You will be signed out. To get back in you need another token, from an admin or from{" "}
              <code>oncall token create</code> on the server.
            </Notice>
          )}
          <ErrorNotice error={revoking.error} />
          <Actions>
            <Button look="danger" busy={revoking.isPending} onClick={() => revoking.mutate(name)}>
              Revoke
            </Button>
            <Button look="quiet" onClick={close}>
              Keep it
            </Button>
          </Actions>
        </Dialog>
      )}
    </>
  );
}
