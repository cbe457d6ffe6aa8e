import type { Acceptance } from "../api/findings";
import type { Tone } from "../ui/Badge";

export type Kind = Acceptance["kind"];

export const KINDS: Record<Kind, { label: string; possibly: string; tone: Tone; key: string }> = {
  cause: { label: "Cause", possibly: "Possibly the cause", tone: "accent", key: "c" },
  fix: { label: "Fix", possibly: "Possibly the fix", tone: "good", key: "f" },
  failed: { label: "Failed", possibly: "Possibly no help", tone: "bad", key: "x" },
};

export const TRIGGERS = {
  release: "A release of our own code",
  configuration: "A change of configuration",
  upgrade: "An upgrade",
  capacity: "Something ran out",
  traffic: "Unusual traffic",
  provider: "A provider",
  expiry: "Something expired",
  operator: "A slip in manual work",
} as const;

export const reviewPath = (id: string) => `/history/review?${new URLSearchParams({ id })}`;
