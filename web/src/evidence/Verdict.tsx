import type { ReactNode } from "react";
import type { Schemas } from "../api/types";
import { TONES } from "../ui/Badge";
import { Section } from "../ui/Page";
import { Bullets } from "../ui/Text";
import { VERDICTS } from "./terms";

interface Props {
  verdict: Schemas["Effect"]["verdict"];
  reason: string;
  children?: ReactNode;
}

export function Verdict({ verdict, reason, children }: Props) {
  const { label, tone } = VERDICTS[verdict];
  return (
    <section aria-label="Verdict" className="card overflow-hidden">
      <h2 className={`px-4 py-3 text-xl font-semibold sm:px-5 ${TONES[tone]}`}>{label}</h2>
      <div className="space-y-3 px-4 py-3 sm:px-5 sm:py-4">
        <p className="max-w-4xl leading-relaxed">{reason}</p>
        {children}
      </div>
    </section>
  );
}

export function Limits({ limits }: { limits: string[] }) {
  return (
    <Section title="What this run cannot show">
      <Bullets items={limits} />
    </Section>
  );
}
