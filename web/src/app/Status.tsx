import { useState } from "react";
import { useHealth } from "../api/health";
import type { Schemas } from "../api/types";
import { count } from "../lib/format";
import { TONES, type Tone } from "../ui/Badge";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Notice } from "../ui/Notice";

interface Condition {
  label: string;
  tone: Tone;
  advice: string;
}

const UNREACHABLE: Condition = {
  label: "No server",
  tone: "bad",
  advice: "The server cannot be reached. Start it with `oncall serve`. What you typed is kept.",
};

/** What is missing, the gravest first. */
function conditions({ ledger, memory, model, demo }: Schemas["Health"]): Condition[] {
  const pending = memory.index?.pending ?? 0;
  const all: (Condition | false)[] = [
    ledger.state === "down" && {
      label: "No database",
      tone: "bad",
      advice: ledger.message ?? "Postgres takes no writes. `oncall doctor` says why.",
    },
    memory.state !== "up" && {
      label: memory.state === "starting" ? "Hindsight is starting" : "No Hindsight",
      tone: "warn",
      advice:
        "Precedents are found by keyword until Hindsight answers, and nothing is lost. If it stays away, run `oncall doctor`.",
    },
    pending > 0 && {
      label: "Indexing",
      tone: "accent",
      advice: `Hindsight still lacks ${count(pending, "change")}. Those are found by keyword meanwhile.`,
    },
    demo && {
      label: "Sample",
      tone: "accent",
      advice:
        "This is the history of a fictional shop. Run `oncall serve` without `--demo` for your own.",
    },
    model.state === "none" && {
      label: "No model",
      tone: "neutral",
      advice:
        "Answers are built from precedents alone, and Compare has no baseline. Set `ONCALL_MODEL` or `GROQ_API_KEY`, and restart the server.",
    },
  ];
  return all.filter((condition) => condition !== false);
}

function useConditions(): Condition[] {
  const health = useHealth();
  return health.error ? [UNREACHABLE] : health.data ? conditions(health.data) : [];
}

function Told({ condition: { label, tone, advice } }: { condition: Condition }) {
  return (
    <Notice tone={tone} title={`${label}.`}>
      {advice.split("`").map((part, at) =>
        at % 2 ? (
          <code key={at} className="whitespace-nowrap">
            {part}
          </code>
        ) : (
          part
        ),
      )}
    </Notice>
  );
}

export function Conditions() {
  return useConditions().map((one) => <Told key={one.label} condition={one} />);
}

export function Status() {
  const [open, setOpen] = useState(false);
  const [first, ...others] = useConditions();
  if (!first) return null;
  return (
    <>
      <button
        type="button"
        onClick={() => setOpen(true)}
        className={`min-h-7 truncate rounded-md px-2 text-xs font-semibold ${TONES[first.tone]}`}
      >
        {first.label}
        {others.length > 0 && <span className="lg:hidden"> +{others.length} more</span>}
        <span className="max-lg:hidden">{others.map(({ label }) => ` · ${label}`)}</span>
      </button>
      {open && (
        <Dialog title="What to know about this server" onClose={() => setOpen(false)}>
          <Conditions />
          <Button onClick={() => setOpen(false)}>Close</Button>
        </Dialog>
      )}
    </>
  );
}
