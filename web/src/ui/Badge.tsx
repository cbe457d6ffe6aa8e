import type { ReactNode } from "react";

export const TONES = {
  neutral: "bg-well text-muted",
  accent: "bg-accent-soft text-accent",
  good: "bg-good-soft text-good",
  warn: "bg-warn-soft text-warn",
  bad: "bg-bad-soft text-bad",
};

export type Tone = keyof typeof TONES;

export function Badge({ tone = "neutral", children }: { tone?: Tone; children: ReactNode }) {
  return (
    <span
      className={`inline-block max-w-full shrink-0 truncate rounded-md px-2 py-0.5 align-middle text-xs font-semibold ${TONES[tone]}`}
    >
      {children}
    </span>
  );
}

/** How each value of a list is worded and coloured. */
export type Terms<Key extends string> = Record<Key, { label: string; tone: Tone }>;
