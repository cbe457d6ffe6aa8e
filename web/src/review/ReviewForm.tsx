import { Check } from "lucide-react";
import { useRef, useState } from "react";
import type { ReviewTask } from "../api/findings";
import { useServices } from "../api/incidents";
import type { Schemas } from "../api/types";
import { day } from "../lib/format";
import { useShortcuts } from "../lib/keys";
import { IncidentLink } from "../records/IncidentLink";
import { Badge } from "../ui/Badge";
import { Button } from "../ui/Button";
import { Clamp } from "../ui/Clamp";
import { Checkbox, Select, TextField } from "../ui/Field";
import { Form } from "../ui/Form";
import { KeyedOption } from "../ui/KeyedOption";
import { Actions, Part, Section } from "../ui/Page";
import { Facts } from "../ui/Text";
import { proposalsOf, toggled, withTheBest, type Choice } from "./choices";
import { Context } from "./Context";
import { KINDS, TRIGGERS, type Kind } from "./terms";

interface Props {
  task: ReviewTask;
  busy: boolean;
  onSave: (decision: Schemas["ReviewDecision"]) => void;
  onSkip?: () => void;
}

export function ReviewForm({ task, busy, onSave, onSkip }: Props) {
  const { sentences } = task;
  const placeOf = (choice?: Choice) =>
    Math.max(
      0,
      sentences.findIndex((sentence) => choice?.quote.startsWith(sentence)),
    );
  const [choices, setChoices] = useState(() => proposalsOf(task));
  const [cursor, setCursor] = useState(() => placeOf(choices[0]));
  const [service, setService] = useState(task.service ?? "");
  const [trigger, setTrigger] = useState<string>((!task.trigger_is_proposed && task.trigger) || "");
  const proposedTrigger = task.trigger_is_proposed ? task.trigger : null;
  const toggleTrigger = () =>
    setTrigger(trigger === proposedTrigger ? "" : (proposedTrigger ?? trigger));
  const [replacing, setReplacing] = useState(false);
  const serviceField = useRef<HTMLInputElement>(null);
  const known = useServices();
  const [proposed] = task.proposed_services;

  const toggle = (choice: Choice) => () => {
    setChoices(toggled(choices, choice));
    setCursor(placeOf(choice));
  };
  const mark = (kind: Kind) => () => {
    const quote = sentences[cursor];
    if (quote) setChoices(toggled(choices, { kind, quote }));
  };
  const move = (by: number) => () =>
    setCursor(Math.max(0, Math.min(sentences.length - 1, cursor + by)));
  const acceptBest = () => setChoices(withTheBest(choices));
  const toggleService = () => setService(service === proposed ? "" : (proposed ?? service));
  const accepted = choices
    .filter((one) => one.accepted)
    .map(({ kind, quote }) => ({ kind, quote }));
  const rejected = choices
    .filter((one) => one.confirmed && !one.accepted)
    .map(({ kind, quote }) => ({ kind, quote }));
  const hasCause = accepted.some(({ kind }) => kind === "cause");
  const replace_cause = hasCause && replacing;
  const save = () =>
    busy ||
    onSave({
      accepted,
      rejected,
      replace_cause,
      service: service.trim() || null,
      trigger: (trigger || null) as Schemas["ReviewDecision"]["trigger"],
    });
  const kinds = Object.keys(KINDS) as Kind[];
  useShortcuts(
    {
      ...Object.fromEntries(choices.map((choice, at) => [at + 1, toggle(choice)])),
      ...Object.fromEntries(kinds.map((kind) => [KINDS[kind].key, mark(kind)])),
      a: acceptBest,
      j: move(1),
      k: move(-1),
      p: toggleService,
      t: toggleTrigger,
      o: () => serviceField.current?.focus(),
      s: save,
      ArrowRight: onSkip,
    },
    ["j", "k"],
  );

  const facts = [day(task.occurred_at), <IncidentLink id={task.id} />];
  return (
    <Form className="grid items-start gap-5 lg:grid-cols-2" busy={busy} onSubmit={save}>
      <Section title={task.title} aside={<Facts items={facts} />}>
        <Actions>
          <Button
            look={accepted.length ? "plain" : "primary"}
            aria-keyshortcuts="a"
            onClick={acceptBest}
          >
            Accept the best <kbd aria-hidden>A</kbd>
          </Button>
          <Button
            type="submit"
            look={accepted.length ? "primary" : "plain"}
            aria-keyshortcuts="s"
            busy={busy}
          >
            {accepted.length
              ? `Confirm ${accepted.length}`
              : choices.length
                ? "Reject all"
                : "Save"}{" "}
            <kbd aria-hidden>S</kbd>
          </Button>
          {onSkip && (
            <Button look="quiet" onClick={onSkip}>
              Skip <kbd aria-hidden>→</kbd>
            </Button>
          )}
        </Actions>
        <p className="text-xs text-muted">What you leave unticked is rejected.</p>
        <div role="group" aria-label="Proposals" className="grid gap-1.5">
          {choices.map((choice, at) => (
            <KeyedOption
              key={choice.kind + choice.quote}
              shortcut={String(at + 1)}
              chosen={choice.accepted}
              onClick={toggle(choice)}
            >
              <span className="line-clamp-4">
                {choice.accepted && <Check aria-hidden className="mr-1 inline size-4" />}
                <Badge tone={KINDS[choice.kind].tone}>{KINDS[choice.kind].label}</Badge>{" "}
                {choice.quote}
              </span>
              {choice.confirmed && <span className="text-xs text-muted">Confirmed earlier.</span>}
            </KeyedOption>
          ))}
          {!choices.length && (
            <p className="text-sm text-muted">Nothing is proposed. Pick from the write-up.</p>
          )}
        </div>
      </Section>
      <div className="min-w-0 space-y-4">
        <div className="card space-y-3 p-4 sm:p-5">
          <div className="flex flex-wrap items-end gap-2">
            <TextField
              ref={serviceField}
              label="Service"
              className="flex-1 basis-48"
              placeholder="Press O to type one"
              suggestions={[...new Set([...task.proposed_services, ...known])]}
              value={service}
              onChange={setService}
              onKeyDown={(event) => {
                if (event.key !== "Escape" && event.key !== "Enter") return;
                event.preventDefault(); // Enter would save, and so reject what is not ticked yet
                event.currentTarget.blur();
              }}
            />
            {proposed && (
              <KeyedOption shortcut="p" chosen={service === proposed} onClick={toggleService}>
                Use “{proposed}”
              </KeyedOption>
            )}
          </div>
          <div className="flex flex-wrap items-end gap-2">
            <Select
              label="Trigger"
              className="flex-1 basis-48"
              options={{ "": "Leave undecided", ...TRIGGERS, none: "None of these" }}
              value={trigger}
              onChange={setTrigger}
            />
            {proposedTrigger && (
              <KeyedOption
                shortcut="t"
                chosen={trigger === proposedTrigger}
                onClick={toggleTrigger}
              >
                Use “{TRIGGERS[proposedTrigger]}”
              </KeyedOption>
            )}
          </div>
          {task.root_cause && (
            <Part title="The recorded cause">
              <Clamp lines="line-clamp-2" className="text-sm">
                {task.root_cause}
              </Clamp>
              {hasCause && (
                <Checkbox checked={replacing} onChange={setReplacing}>
                  Replace it with the cause that I picked
                </Checkbox>
              )}
            </Part>
          )}
        </div>
        <Section title="Pick another sentence">
          <Actions>
            <Button small look="quiet" aria-keyshortcuts="k" onClick={move(-1)}>
              Up <kbd aria-hidden>K</kbd>
            </Button>
            <Button small look="quiet" aria-keyshortcuts="j" onClick={move(1)}>
              Down <kbd aria-hidden>J</kbd>
            </Button>
            {kinds.map((kind) => (
              <Button key={kind} small aria-keyshortcuts={KINDS[kind].key} onClick={mark(kind)}>
                {KINDS[kind].label} <kbd aria-hidden>{KINDS[kind].key.toUpperCase()}</kbd>
              </Button>
            ))}
          </Actions>
          <Context task={task} choices={choices} cursor={cursor} onCursor={setCursor} />
          <p aria-live="polite" className="sr-only">
            {sentences[cursor]}
          </p>
        </Section>
      </div>
    </Form>
  );
}
