import { CircleCheck, RefreshCw } from "lucide-react";
import { useRef } from "react";
import { Link, Navigate } from "react-router";
import { useMay } from "../api/access";
import { useDiagnose, useDocument, useLive, useRuleOut, useUpdate, type Live } from "../api/live";
import type { Remedy } from "../api/types";
import { diagnosisPath, livePath, resolvePath } from "../app/paths";
import { Advice } from "../diagnosis/Advice";
import { ModelFailure } from "../diagnosis/Failure";
import { dayAndTime, webAddress } from "../lib/format";
import { useAddressQuery } from "../lib/query";
import { useAuthor } from "../records/author";
import { IncidentLink } from "../records/IncidentLink";
import { RemedyLine } from "../records/Remedies";
import { StatusBadge } from "../records/StatusBadge";
import { MatchingRunbooks } from "../runbooks/Steps";
import { Button, ButtonLink } from "../ui/Button";
import { Clamp } from "../ui/Clamp";
import { CopyButton } from "../ui/CopyButton";
import { ErrorNotice, Notice } from "../ui/Notice";
import { Actions, Page, Part, Section } from "../ui/Page";
import { Loaded, Waiting } from "../ui/States";
import { Bullets, Facts, Fold, OutsideLink, Verbatim } from "../ui/Text";
import { Alerts, AlertState, Related } from "./Alerts";
import { Ask } from "./Ask";
import { Changes } from "./Changes";
import { Postmortem } from "./Postmortem";
import { RuledOut } from "./RuledOut";
import { Timeline } from "./Timeline";
import { UpdateForm } from "./UpdateForm";

const WIDE = "space-y-4 lg:float-left lg:clear-left lg:w-[calc(60%-1.25rem)]";
const NARROW = "space-y-4 lg:float-right lg:clear-right lg:w-2/5";

export function LivePage() {
  const id = useAddressQuery().get("id");
  const live = useLive(id);
  if (!id) return <Navigate to="/" replace />;
  return (
    <Loaded query={live}>{(found) => <LiveView key={id} live={found} error={live.error} />}</Loaded>
  );
}

/** The present state first, then how it came about. It is also the handover. */
function LiveView({ live, error }: { live: Live; error: Error | null }) {
  const { incident, episode } = live;
  const { id, status } = incident;
  const open = status === "open";
  const responder = useMay("responder");
  const merged =
    status === "retired" &&
    live.timeline.some(({ kind, about }) => kind === "merged" && about === incident.duplicate_of);
  const mayAdd = responder && (status !== "retired" || merged);
  const note = useRef<HTMLTextAreaElement>(null);
  const source = webAddress(incident.source_url);
  const facts = [
    <StatusBadge status={status} />,
    open && episode && <AlertState {...episode} />,
    incident.service,
    incident.occurred_at && `began ${dayAndTime(incident.occurred_at)}`,
    <IncidentLink id={id} />,
    source && <OutsideLink href={source}>Original</OutsideLink>,
  ];
  // Fetched ahead, since a browser lets a page copy only at the moment of a press.
  const version = [live.revision, live.timeline.length, live.timeline.at(-1)?.at];
  const handover = useDocument(id, "handover", version);
  const actions = (
    <Actions>
      {open && responder && (
        <ButtonLink small icon={CircleCheck} to={resolvePath({ incident: id })}>
          Resolve
        </ButtonLink>
      )}
      <CopyButton small label="Copy handover" text={() => handover.data ?? location.href} />
      {mayAdd && (
        <Button small className="lg:hidden" onClick={() => note.current?.focus()}>
          Add a note
        </Button>
      )}
    </Actions>
  );
  const state = (
    <>
      <Tried live={live} />
      <Known live={live} />
      {responder && <UpdateForm id={id} noteRef={note} closed={!mayAdd} />}
      {responder && <Ask id={id} />}
    </>
  );
  const context = (
    <>
      <Changes live={live} />
      {episode && <Alerts id={id} episode={episode} open={open && responder} />}
      <Related live={live} />
    </>
  );
  return (
    <Page compact title={incident.title} lead={<Facts items={facts} />} actions={actions}>
      <ErrorNotice error={error} title="This page may be out of date." />
      {merged && incident.duplicate_of && (
        <Notice tone="warn">
          This incident goes on as{" "}
          <Link to={livePath(incident.duplicate_of)} className="link">
            {incident.duplicate_of}
          </Link>
          . What you add here goes there.
        </Notice>
      )}
      {open && episode?.firing === false && (
        <Notice tone="warn" title="The alerts have stopped.">
          {episode.doubt} Resolve it, or nothing of it is remembered.
        </Notice>
      )}
      {/* Floats keep the phone's order, and leave no hole under a short diagnosis as rows would. */}
      <div className="flow-root space-y-4">
        <div className={WIDE}>
          {open ? <Next live={live} /> : <Postmortem id={id} version={version} />}
        </div>
        <div className={NARROW}>{state}</div>
        <div className={WIDE}>
          <Timeline events={live.timeline} />
        </div>
        <div className={NARROW}>{context}</div>
      </div>
    </Page>
  );
}

function Next({ live }: { live: Live }) {
  const { incident, diagnosis, not_diagnosed, episode } = live;
  const ruleOut = useRuleOut(incident.id, useAuthor());
  const diagnose = useDiagnose(incident.id, useAuthor());
  const responder = useMay("responder");
  const due = !diagnosis || not_diagnosed;
  const ruleOutButton = (cause: number) => (
    <Button
      small
      aria-label={`Rule out cause ${cause}`}
      disabled={ruleOut.isPending || diagnose.isPending}
      onClick={() =>
        ruleOut.mutate(
          { cause, diagnosis_id: diagnosis?.id },
          { onSuccess: () => diagnose.mutate() },
        )
      }
    >
      Rule out
    </Button>
  );
  return (
    <>
      <div className="flex flex-wrap items-center gap-x-3 gap-y-1 text-sm text-muted">
        {responder && (
          <Button
            look={due ? "primary" : "plain"}
            icon={RefreshCw}
            busy={diagnose.isPending}
            onClick={() => diagnose.mutate()}
          >
            {diagnosis ? "Diagnose again" : "Diagnose"}
          </Button>
        )}
        <p role="status" className="min-w-0 flex-1 basis-40">
          {not_diagnosed ? (
            <strong className="text-warn">Not in this diagnosis yet: {not_diagnosed}.</strong>
          ) : diagnosis ? (
            `Diagnosed ${dayAndTime(diagnosis.created_at)}.`
          ) : (
            "Not diagnosed yet."
          )}{" "}
          {diagnosis?.id && (
            <Link to={diagnosisPath(diagnosis.id)} className="link">
              Details
            </Link>
          )}
        </p>
      </div>
      <ErrorNotice error={diagnose.error} title="No answer." />
      <ErrorNotice error={ruleOut.error} title="Not ruled out." />
      {!diagnosis && episode && !episode.diagnosis_id && <Waiting>Diagnosing its alerts…</Waiting>}
      {diagnosis?.recommendation.error && (
        <ModelFailure failure={diagnosis.recommendation.error}>
          What follows is from the precedents alone.
        </ModelFailure>
      )}
      {diagnosis && (
        <Advice
          id={diagnosis.id ?? diagnosis.created_at}
          answer={diagnosis.fallback ?? diagnosis.recommendation}
          precedents={diagnosis.precedents}
          actions={responder ? ruleOutButton : undefined}
        />
      )}
      <RuledOut live={live} />
      {diagnosis && <MatchingRunbooks runbooks={diagnosis.runbooks} />}
      {diagnosis && diagnosis.since_last.length > 0 && (
        <Section title="Since the last diagnosis">
          <Bullets items={diagnosis.since_last} />
        </Section>
      )}
    </>
  );
}

function Tried({ live: { incident } }: { live: Live }) {
  const update = useUpdate(incident.id, useAuthor());
  const mayJudge = useMay("responder") && incident.status === "open";
  const verdict = ({ action }: Remedy, outcome: Remedy["outcome"], label: string) => (
    <Button
      small
      aria-label={`${label}: ${action}`}
      onClick={() => update.mutate({ remedies: [{ action, outcome }] })}
    >
      {label}
    </Button>
  );
  return (
    <Section title="What was tried">
      {!incident.remedies.length && <p className="text-sm text-muted">Nothing is recorded yet.</p>}
      {incident.remedies.map((remedy, index) => (
        <div key={index} className="space-y-1.5">
          <ul>
            <RemedyLine {...remedy} />
          </ul>
          {remedy.outcome === "UNVERIFIED" && mayJudge && (
            <Actions>
              {verdict(remedy, "WORKED", "Worked")}
              {verdict(remedy, "FAILED", "Failed")}
              {verdict(remedy, "MADE_WORSE", "Made it worse")}
            </Actions>
          )}
        </div>
      ))}
      <ErrorNotice error={update.error} title="Not saved." />
    </Section>
  );
}

const SYMPTOMS_SHOWN = 5;

function Known({ live: { incident, timeline } }: { live: Live }) {
  const { description, symptoms, logs, root_cause } = incident;
  const note = timeline.findLast(({ kind, text }) => kind === "note" && text);
  const prose = (text: string) => (
    <Clamp lines="line-clamp-5" className="text-sm leading-relaxed">
      {text}
    </Clamp>
  );
  const nothing = !(root_cause || description || symptoms.length || note || logs);
  return (
    <Section title="What we know">
      {nothing && <p className="text-sm text-muted">Only its title.</p>}
      {root_cause && <Part title="Root cause">{prose(root_cause)}</Part>}
      {description && prose(description)}
      {symptoms.length > 0 && <Bullets items={symptoms.slice(0, SYMPTOMS_SHOWN)} />}
      {symptoms.length > SYMPTOMS_SHOWN && (
        <Fold summary={`${symptoms.length - SYMPTOMS_SHOWN} more`}>
          <Bullets items={symptoms.slice(SYMPTOMS_SHOWN)} />
        </Fold>
      )}
      {note && (
        <Part title={`Latest note${note.author ? `, by ${note.author}` : ""}`}>
          {prose(note.text)}
        </Part>
      )}
      {logs && (
        <Fold summary="Logs, in short">
          <Verbatim label="Logs, in short" text={logs} />
        </Fold>
      )}
    </Section>
  );
}
