import { RefreshCw } from "lucide-react";
import { useState } from "react";
import { Link } from "react-router";
import { useConnector, useRemoveConnector, useSyncConnector } from "../api/connectors";
import type { Schemas } from "../api/types";
import { incidentPath } from "../app/paths";
import { count, dayAndTime } from "../lib/format";
import { runbookPath } from "../runbooks/Steps";
import { Badge } from "../ui/Badge";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { ErrorNotice, Notice } from "../ui/Notice";
import { Actions, Part, Section } from "../ui/Page";
import { Loaded } from "../ui/States";
import { Bullets, Facts, Fold } from "../ui/Text";
import { KINDS } from "./kinds";

const ACTIONS = { created: "new", updated: "updated", missing: "gone from the source" };

export function ConnectorCard({ connector }: { connector: Schemas["Connector"] }) {
  const { config, last_run: run, succeeded_at, stale } = connector;
  const syncing = useSyncConnector(config.name);
  const facts = [
    KINDS[config.kind].label,
    config.url,
    config.branch,
    ...config.paths,
    config.query,
    ...config.labels,
    config.runbooks && "runbooks",
    `every ${count(config.every_minutes, "minute")}`,
  ];
  return (
    <Section title={config.name} aside={stale && <Badge tone="bad">Stale</Badge>}>
      <p className="text-sm text-muted">
        <Facts items={facts} />
      </p>
      <p role="status" className="text-sm">
        {run ? `Last run ${dayAndTime(run.at)}: ${run.summary}` : "The first sync has not ended."}
      </p>
      {run?.error && (
        <Notice tone="bad" title="It failed.">
          {run.error} {succeeded_at && `It last worked on ${dayAndTime(succeeded_at)}.`}
        </Notice>
      )}
      {run && (
        <Fold summary="What it changed">
          <Changes name={config.name} />
        </Fold>
      )}
      <ErrorNotice error={syncing.error} />
      <Actions>
        <Button icon={RefreshCw} busy={syncing.isPending} onClick={() => syncing.mutate()}>
          Sync now
        </Button>
        <Remove name={config.name} />
      </Actions>
    </Section>
  );
}

function Changes({ name }: { name: string }) {
  return (
    <Loaded query={useConnector(name)}>
      {({ config, changes, not_read }) => (
        <>
          {changes.length === 0 && <p className="text-sm">No record yet.</p>}
          <Bullets
            items={changes.map(({ id, title, action, at }) => (
              <>
                <Link to={(config.runbooks ? runbookPath : incidentPath)(id)} className="link">
                  {title}
                </Link>{" "}
                <span className="text-muted">
                  · {ACTIONS[action]}, {dayAndTime(at)}
                </span>
              </>
            ))}
          />
          {not_read.length > 0 && (
            <Part title="Not read">
              <Bullets items={not_read} />
            </Part>
          )}
        </>
      )}
    </Loaded>
  );
}

function Remove({ name }: { name: string }) {
  const [asking, setAsking] = useState(false);
  const removing = useRemoveConnector(name);
  return (
    <>
      <Button look="danger" onClick={() => setAsking(true)}>
        Remove
      </Button>
      {asking && (
        <Dialog title={`Remove ${name}?`} onClose={() => setAsking(false)}>
          <p className="text-sm">Its records stay, and are no longer kept current.</p>
          <ErrorNotice error={removing.error} />
          <Actions>
            <Button onClick={() => setAsking(false)}>Keep it</Button>
            <Button look="danger" busy={removing.isPending} onClick={() => removing.mutate()}>
              Remove it
            </Button>
          </Actions>
        </Dialog>
      )}
    </>
  );
}
