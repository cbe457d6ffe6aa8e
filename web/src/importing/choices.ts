import type { Schemas } from "../api/types";

export type ReadRecord = Schemas["ReadRecord"];

/** What the user decided after seeing a preview. */
export interface Choices {
  /** By record id: the proposed services that were confirmed. */
  services: Record<string, string>;
  /** Kept whole, since the next preview no longer lists them. */
  leftOut: ReadRecord[];
  /** The sheets to read, once any was ticked or unticked. */
  sheets?: string[];
}

export const NO_CHOICES: Choices = { services: {}, leftOut: [] };

export function place(at: { file: string; sheet: string | null; line?: number | null }) {
  return [at.file, at.sheet && `sheet ${at.sheet}`, at.line && `line ${at.line}`]
    .filter(Boolean)
    .join(", ");
}
