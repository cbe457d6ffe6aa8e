import { Check, CircleHelp, X } from "lucide-react";
import type { Outcome, Remedy } from "../api/types";
import { OUTCOMES } from "./terms";

const MARKS = {
  WORKED: { Icon: Check, colour: "text-good" },
  FAILED: { Icon: X, colour: "text-bad" },
  MADE_WORSE: { Icon: X, colour: "text-bad" },
  UNVERIFIED: { Icon: CircleHelp, colour: "text-muted" },
};

interface LineProps {
  outcome: Outcome;
  label?: string;
  action: string;
  note?: string | null;
}

export function RemedyLine({ outcome, label = OUTCOMES[outcome].label, action, note }: LineProps) {
  const { Icon, colour } = MARKS[outcome];
  return (
    <li className="flex gap-2 text-sm">
      <Icon aria-hidden className={`mt-0.5 size-4 shrink-0 ${colour}`} />
      <div className="min-w-0">
        <span className={`font-semibold ${colour}`}>{label}: </span>
        <span className="whitespace-pre-wrap">{action}</span>
        {note && <p className="text-muted">{note}</p>}
      </div>
    </li>
  );
}

export function Remedies({ remedies, notes }: { remedies: Remedy[]; notes?: boolean }) {
  if (!remedies.length) return null;
  return (
    <ul className="space-y-1.5">
      {remedies.map((remedy, index) => (
        <RemedyLine key={index} {...remedy} note={notes ? remedy.note : null} />
      ))}
    </ul>
  );
}
