import { useState } from "react";
import { useMay } from "../api/access";
import { useSaveLabel } from "../api/labels";
import { useSplitFailure } from "../api/recurring";
import type { Outcome, Schemas } from "../api/types";
import { day, number } from "../lib/format";
import { useAuthor } from "../records/author";
import { IncidentLink } from "../records/IncidentLink";
import { RemedyLine } from "../records/Remedies";
import { OUTCOMES } from "../records/terms";
import { Button } from "../ui/Button";
import { Clamp } from "../ui/Clamp";
import { Checkbox } from "../ui/Field";
import { ErrorNotice } from "../ui/Notice";
import { Actions, Part, Section } from "../ui/Page";
import { Table } from "../ui/Table";
import { Bullets, Facts, Fold } from "../ui/Text";
import { duration, frequency } from "./wording";

type Failure = Schemas["RecurringFailure"];
type Member = Schemas["Occurrence"];

export function ServiceOutages({ services }: { services: Schemas["ServiceOutages"][] }) {
  if (!services.length) return null;
  const fromTitles = services.some((one) => one.from_titles);
  return (
    <Section title="Outages by service" aside="Whatever the cause, from start to resolution">
      <Table
        label="Outages and their hours"
        columns={[
          fromTitles ? "Service, or name in the title" : "Service",
          "Outages",
          "Time",
          "Last",
        ]}
        rows={services
          .slice(0, 8)
          .map((one) => [
            one.service,
            number(one.count),
            duration(one.hours) || "–",
            day(one.last_at),
          ])}
      />
    </Section>
  );
}

export function FailureCard({ failure }: { failure: Failure }) {
  const { incidents, possible } = failure;
  const may = useMay("responder");
  const author = useAuthor();
  const split = useSplitFailure(author);
  const link = useSaveLabel();
  const [leaving, setLeaving] = useState<string[]>();
  const cause = incidents.find((one) => one.cause)?.cause;

  function confirm(member: Member) {
    const first = incidents.at(-1)!;
    const later = (member.occurred_at ?? "") >= (first.occurred_at ?? "");
    const [id, duplicate_of] = later ? [member.id, first.id] : [first.id, member.id];
    link.mutate({ id, duplicate_of });
  }
  const choosable = (member: Member) =>
    leaving && (
      <Checkbox
        checked={leaving.includes(member.id)}
        onChange={(on) =>
          setLeaving(on ? [...leaving, member.id] : leaving.filter((id) => id !== member.id))
        }
      >
        Take out <span className="sr-only">{member.id}</span>
      </Checkbox>
    );

  return (
    <Section title={failure.title} aside={<Facts items={[failure.service, frequency(failure)]} />}>
      {cause && (
        <Clamp lines="line-clamp-3" className="text-sm leading-relaxed">
          {cause}
        </Clamp>
      )}
      <Tried failure={failure} />
      <Part title={failure.count > 1 ? "Occurrences" : "The first"}>
        <Members members={incidents} action={choosable} />
      </Part>
      {possible.length > 0 && (
        <Part title="Possibly the same">
          <Members
            members={possible}
            withCauses
            action={(member) =>
              may &&
              (choosable(member) ?? (
                <Actions>
                  <Button small busy={link.isPending} onClick={() => confirm(member)}>
                    Same problem
                  </Button>
                  <Button small busy={split.isPending} onClick={() => split.mutate([member.id])}>
                    Not the same
                  </Button>
                </Actions>
              ))
            }
          />
        </Part>
      )}
      <ErrorNotice error={split.error ?? link.error} title="Not saved." />
      {leaving ? (
        <Actions>
          <Button
            small
            look="primary"
            disabled={!leaving.length}
            busy={split.isPending}
            onClick={() => split.mutate(leaving, { onSuccess: () => setLeaving(undefined) })}
          >
            These are another failure
          </Button>
          <Button small onClick={() => setLeaving(undefined)}>
            Cancel
          </Button>
        </Actions>
      ) : (
        may && (
          <Button small look="quiet" onClick={() => setLeaving([])}>
            Split this group
          </Button>
        )
      )}
    </Section>
  );
}

function Members(props: {
  members: Member[];
  withCauses?: boolean;
  action: (member: Member) => React.ReactNode;
}) {
  return (
    <ul className="divide-y text-sm">
      {props.members.map((one) => (
        <li
          key={one.id}
          className="flex flex-wrap items-center justify-between gap-x-4 gap-y-1 py-1.5"
        >
          <div className="min-w-0 flex-1 basis-64">
            <IncidentLink id={one.id}>{one.title}</IncidentLink>{" "}
            <span className="text-xs text-muted">
              <Facts
                items={[
                  day(one.occurred_at),
                  duration(one.hours),
                  one.confirmed && "linked by a person",
                ]}
              />
            </span>
            {props.withCauses && one.cause && (
              <p className="line-clamp-2 text-xs text-muted">{one.cause}</p>
            )}
          </div>
          {props.action(one)}
        </li>
      ))}
    </ul>
  );
}

function Tried({ failure: { remedies, quoted_remedies } }: { failure: Failure }) {
  return (
    <>
      {remedies.length > 0 && (
        <ul className="space-y-1.5">
          {remedies.map(({ action, worked, failed, made_worse, unverified }) => {
            const tallies: [Outcome, number][] = [
              ["MADE_WORSE", made_worse],
              ["FAILED", failed],
              ["WORKED", worked],
              ["UNVERIFIED", unverified],
            ];
            const seen = tallies.filter(([, times]) => times);
            const label = seen
              .map(([name, times]) => `${OUTCOMES[name].label} ×${times}`)
              .join(", ");
            const outcome = seen[0]?.[0] ?? "UNVERIFIED";
            return <RemedyLine key={action} outcome={outcome} label={label} action={action} />;
          })}
        </ul>
      )}
      {quoted_remedies.length > 0 && (
        <Fold summary="What the write-ups say was tried">
          <Bullets
            items={quoted_remedies.map(({ kind, quote, incident_id }) => (
              <>
                <b>Possibly {kind === "fix" ? "the fix" : "failed"}:</b> “{quote}”{" "}
                <IncidentLink id={incident_id} />
              </>
            ))}
          />
        </Fold>
      )}
    </>
  );
}
