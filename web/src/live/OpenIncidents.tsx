import { Siren } from "lucide-react";
import { useState } from "react";
import { Link, useNavigate } from "react-router";
import { ForRole } from "../access/ForRole";
import { useOpen, useOpenIncidents } from "../api/live";
import type { Analysis, Schemas, SentSeen } from "../api/types";
import { historyPath, livePath } from "../app/paths";
import { count, dayAndTime } from "../lib/format";
import { useAuthor } from "../records/author";
import { Button, ButtonLink } from "../ui/Button";
import { ErrorNotice } from "../ui/Notice";
import { Section } from "../ui/Page";
import { Facts } from "../ui/Text";
import { AlertState } from "./Alerts";

const AT_FIRST = 4;
const AT_MOST = 200;

/** Shows nothing when there is none. Neither a storm nor people's incidents push the other out. */
export function OpenIncidents() {
  const [limit, setLimit] = useState(AT_FIRST);
  const open = useOpenIncidents(AT_MOST).data;
  if (!open?.total) return null;
  const worked = open.items.filter(({ worked_on }) => worked_on).slice(0, limit);
  const others = open.items.filter(({ worked_on }) => !worked_on).slice(0, limit);
  const both = worked.length > 0 && others.length > 0;
  return (
    <Section title="Open incidents" aside={`${open.total} open`}>
      <List heading={both && "Being worked on"} items={worked} />
      <List heading={both && "Not yet taken up"} items={others} />
      {open.total > worked.length + others.length &&
        (limit < AT_MOST ? (
          <Button small onClick={() => setLimit(AT_MOST)}>
            Show more
          </Button>
        ) : (
          <ButtonLink small to={historyPath({ status: "open" })}>
            All of them, in History
          </ButtonLink>
        ))}
    </Section>
  );
}

function List({ heading, items }: { heading: string | false; items: Schemas["OpenIncident"][] }) {
  if (!items.length) return null;
  return (
    <div>
      {heading && <h3 className="mb-1 text-xs font-medium text-muted">{heading}</h3>}
      <ul className="space-y-2">
        {items.map(({ id, title, service, occurred_at, firing, firings, failed }) => (
          <li key={id}>
            <Link to={livePath(id)} className="link font-medium">
              {title}
            </Link>
            <p className="text-sm text-muted">
              <Facts
                items={[
                  firing !== null && <AlertState firing={firing} firings={firings} />,
                  service,
                  occurred_at && dayAndTime(occurred_at),
                  failed > 0 && count(failed, "failed remedy", "failed remedies"),
                ]}
              />
            </p>
          </li>
        ))}
      </ul>
    </div>
  );
}

interface OpenProps {
  seen: SentSeen;
  diagnosisId?: string;
  onOpened?: () => void;
}

/** Opens an incident from a report, and goes to its page. */
export function OpenButton({ seen, diagnosisId, onOpened }: OpenProps) {
  const open = useOpen(useAuthor(), diagnosisId);
  const navigate = useNavigate();
  function onSuccess({ id }: { id: string }) {
    onOpened?.();
    void navigate(livePath(id));
  }
  return (
    <ForRole least="responder">
      <Button
        icon={Siren}
        busy={open.isPending}
        onClick={(event) => {
          if (event.currentTarget.form?.reportValidity() !== false)
            open.mutate(seen, { onSuccess });
        }}
      >
        Open an incident
      </Button>
      <ErrorNotice error={open.error} title="Not opened." />
    </ForRole>
  );
}

/** From a saved diagnosis to its incident, which is opened if it has none. */
export function WorkIt({ saved }: { saved: Analysis }) {
  if (saved.incident_id) {
    return (
      <ButtonLink icon={Siren} to={livePath(saved.incident_id)}>
        Go to the incident
      </ButtonLink>
    );
  }
  if (!saved.id || saved.resolved_as) return null;
  const occurred_at = saved.seen.occurred_at ?? saved.created_at;
  return <OpenButton seen={{ ...saved.seen, occurred_at }} diagnosisId={saved.id} />;
}
