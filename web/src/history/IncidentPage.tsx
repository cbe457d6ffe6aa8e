import { Link, Navigate, useNavigate } from "react-router";
import { useDeleteIncident, useIncident, useRetireOrRestore } from "../api/incidents";
import type { Schemas } from "../api/types";
import { correctionPath, diagnosisPath, livePath, resolvePath } from "../app/paths";
import { count, dayAndTime, webAddress } from "../lib/format";
import { useAddressQuery } from "../lib/query";
import { useAuthor } from "../records/author";
import { IncidentLink } from "../records/IncidentLink";
import { Remedies } from "../records/Remedies";
import { SeenView } from "../records/SeenView";
import { StatusBadge } from "../records/StatusBadge";
import { Button, ButtonLink } from "../ui/Button";
import { Clamp } from "../ui/Clamp";
import { DeleteButton } from "../ui/DeleteButton";
import { ErrorNotice, Notice } from "../ui/Notice";
import { Actions, Columns, Page, Part, Section } from "../ui/Page";
import { Loaded } from "../ui/States";
import { Bullets, Facts, OutsideLink, Prose, Verbatim } from "../ui/Text";
import { Revisions } from "./Revisions";

type Detail = Schemas["IncidentDetail"];

export function IncidentPage() {
  const id = useAddressQuery().get("id");
  const detail = useIncident(id);
  if (!id) return <Navigate to="/history" replace />;
  return <Loaded query={detail}>{(found) => <Record key={id} detail={found} />}</Loaded>;
}

function Record({ detail }: { detail: Detail }) {
  const { incident, retained, indexed, revisions, episode } = detail;
  const { root_cause, contributing_factors: factors, remedies, narrative, occurred_at } = incident;
  const source = webAddress(incident.source_url);
  const facts = [
    <StatusBadge status={incident.status} />,
    incident.id,
    incident.service,
    occurred_at ? dayAndTime(occurred_at) : "undated",
    incident.category,
    source && <OutsideLink href={source}>Original</OutsideLink>,
  ];
  const side = (
    <>
      {retained && (
        <Section title="What memory keeps" aside={!indexed && "Not in Hindsight yet"}>
          <Verbatim label="What memory keeps" text={retained} />
        </Section>
      )}
      <Revisions revisions={revisions} />
    </>
  );
  return (
    <Page compact title={incident.title} lead={<Facts items={facts} />}>
      <Controls detail={detail} />
      {episode && incident.status === "open" && <Alerts episode={episode} />}
      <Columns side={side}>
        <Section title="What it was">
          <Prose>{root_cause ?? "No root cause is recorded."}</Prose>
          {factors.length > 0 && (
            <Part title="Contributing factors">
              <Bullets items={factors} />
            </Part>
          )}
          {incident.duplicate_of && (
            <Prose>
              A recurrence of <IncidentLink id={incident.duplicate_of} />.
            </Prose>
          )}
        </Section>
        {remedies.length > 0 && (
          <Section title="What was tried">
            <Remedies remedies={remedies} notes />
          </Section>
        )}
        <Section title="What was seen">
          <SeenView seen={incident} />
        </Section>
        {narrative && (
          <Section title="Write-up">
            <Clamp lines="line-clamp-20" className="text-sm leading-relaxed">
              {narrative}
            </Clamp>
          </Section>
        )}
      </Columns>
    </Page>
  );
}

function Alerts({ episode }: { episode: Schemas["Episode"] }) {
  const alerts = count(episode.total, "alert");
  return (
    <Notice tone="warn" title={episode.firing ? `Firing, from ${alerts}.` : `${alerts} stopped.`}>
      {!episode.firing && `${episode.doubt ?? ""} Resolve it, or nothing of it is remembered. `}
      {episode.diagnosis_id && (
        <Link to={diagnosisPath(episode.diagnosis_id)} className="link">
          Open the diagnosis
        </Link>
      )}
    </Notice>
  );
}

function Controls({ detail: { incident } }: { detail: Detail }) {
  const { id, status } = incident;
  const navigate = useNavigate();
  const author = useAuthor();
  const toggle = useRetireOrRestore(id, author);
  const erasing = useDeleteIncident(id, () => navigate("/history", { replace: true }));
  return (
    <>
      <Actions>
        {status === "open" && (
          <ButtonLink look="primary" to={resolvePath({ incident: id })}>
            Resolve this incident
          </ButtonLink>
        )}
        <ButtonLink to={livePath(id)}>Timeline</ButtonLink>
        <ButtonLink to={correctionPath(id)}>Correct</ButtonLink>
        <Button
          busy={toggle.isPending}
          onClick={() => toggle.mutate(status === "retired" ? "restore" : "retire")}
        >
          {status === "retired" ? "Restore" : "Retire"}
        </Button>
        <DeleteButton question="Delete this incident for good?" erasing={erasing}>
          <p>
            Its revisions go too, and so do the saved diagnoses that quote it. To take it out of
            memory and keep the record, retire it instead.
          </p>
        </DeleteButton>
      </Actions>
      <ErrorNotice error={toggle.error} />
    </>
  );
}
