import { Link, Navigate, useNavigate } from "react-router";
import { ForRole } from "../access/ForRole";
import { useDeleteIncident, useIncident, useRetireOrRestore } from "../api/incidents";
import type { Schemas } from "../api/types";
import { correctionPath, diagnosisPath, livePath, resolvePath } from "../app/paths";
import { IncidentActionItems } from "../insights/ActionItems";
import { count, dayAndTime, webAddress } from "../lib/format";
import { useAddressQuery } from "../lib/query";
import { useAuthor } from "../records/author";
import { IncidentLink } from "../records/IncidentLink";
import { Remedies } from "../records/Remedies";
import { SeenView } from "../records/SeenView";
import { StatusBadge } from "../records/StatusBadge";
import { Warnings } from "../records/Warnings";
import { TRIGGERS } from "../review/terms";
import { WriteUp } from "../review/WriteUp";
import { Badge } from "../ui/Badge";
import { Button, ButtonLink } from "../ui/Button";
import { DeleteButton } from "../ui/DeleteButton";
import { ErrorNotice, Notice } from "../ui/Notice";
import { Actions, Columns, Page, Part, Section } from "../ui/Page";
import { Loaded } from "../ui/States";
import { Bullets, Facts, OutsideLink, Prose, Verbatim } from "../ui/Text";
import { Decisions } from "./Decisions";
import { Revisions } from "./Revisions";

type Detail = Schemas["IncidentDetail"];

export function IncidentPage() {
  const id = useAddressQuery().get("id");
  const detail = useIncident(id);
  if (!id) return <Navigate to="/history" replace />;
  return <Loaded query={detail}>{(found) => <Record key={id} detail={found} />}</Loaded>;
}

function Record({ detail }: { detail: Detail }) {
  const { incident, retained, indexed, episode } = detail;
  const { root_cause, contributing_factors: factors, remedies, occurred_at } = incident;
  const { resolved_at, tags } = incident;
  const possibleCause = incident.findings.find(({ kind }) => kind === "cause")?.quote;
  const source = webAddress(incident.source_url);
  const facts = [
    <StatusBadge status={incident.status} />,
    incident.id,
    incident.service,
    occurred_at ? dayAndTime(occurred_at) : "undated",
    resolved_at && resolved_at !== occurred_at && `ended ${dayAndTime(resolved_at)}`,
    incident.impact_minutes !== null &&
      `users affected for ${count(incident.impact_minutes, "minute")}`,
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
      <Decisions decisions={detail.decisions} />
      <Revisions detail={detail} />
    </>
  );
  return (
    <Page compact title={incident.title} lead={<Facts items={facts} />}>
      {tags.length > 0 && (
        <ul aria-label="Tags" className="flex flex-wrap gap-1.5">
          {tags.map((tag, index) => (
            <li key={index} className="max-w-full">
              <Badge>{tag}</Badge>
            </li>
          ))}
        </ul>
      )}
      <Controls detail={detail} />
      <Warnings warnings={detail.warnings} />
      {episode && incident.status === "open" && <Alerts episode={episode} />}
      <Columns side={side}>
        <Section title="What it was">
          <Prose>
            {root_cause ??
              (possibleCause
                ? `Nobody has confirmed a cause. The write-up says: “${possibleCause}”`
                : "No root cause is recorded.")}
          </Prose>
          {factors.length > 0 && (
            <Part title="Contributing factors">
              <Bullets items={factors} />
            </Part>
          )}
          {incident.trigger && (
            <Part title={incident.trigger_proposed_by ? "Trigger, not confirmed" : "Trigger"}>
              <Prose>{TRIGGERS[incident.trigger]}</Prose>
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
        {incident.status === "resolved" ? (
          <IncidentActionItems id={incident.id} />
        ) : (
          incident.action_items.length > 0 && (
            <Section title="Action items">
              <Bullets items={incident.action_items.map(({ text }) => text)} />
            </Section>
          )
        )}
        <WriteUp incident={incident} />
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

function Controls({ detail: { incident, revision } }: { detail: Detail }) {
  const { id, status } = incident;
  const navigate = useNavigate();
  const query = { author: useAuthor(), expected_revision: revision };
  const toggle = useRetireOrRestore(id, query);
  const erasing = useDeleteIncident(id, query, () => navigate("/history", { replace: true }));
  return (
    <>
      <Actions>
        <ForRole least="responder">
          {status === "open" && (
            <ButtonLink look="primary" to={resolvePath({ incident: id })}>
              Resolve this incident
            </ButtonLink>
          )}
          <ButtonLink to={correctionPath(id)}>Correct</ButtonLink>
        </ForRole>
        <ButtonLink to={livePath(id)}>Timeline</ButtonLink>
        <ForRole least={status === "retired" ? "admin" : "responder"}>
          <Button
            busy={toggle.isPending}
            onClick={() => toggle.mutate(status === "retired" ? "restore" : "retire")}
          >
            {status === "retired" ? "Restore" : "Retire"}
          </Button>
        </ForRole>
        <DeleteButton question="Delete this incident for good?" erasing={erasing}>
          <p>
            Its revisions, its own diagnoses and any incident that was merged into it go too. Other
            diagnoses that quote it stay, without its text. To take it out of memory and keep the
            record, retire it instead.
          </p>
        </DeleteButton>
      </Actions>
      <ErrorNotice error={toggle.error} />
    </>
  );
}
