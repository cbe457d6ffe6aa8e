import type { Schemas } from "../api/types";

export type ReadRecord = Schemas["ReadRecord"];

/** What the user decided after seeing a preview. */
export interface Choices {
  /** By record id: the proposed services that were confirmed. */
  services: Record<string, string>;
  /** Kept whole, since the next preview no longer lists them. */
  leftOut: ReadRecord[];
  /** Left out earlier, and not read under the present options. */
  unread?: ReadRecord[];
  /** The sheets to read, once any was ticked or unticked. */
  sheets?: string[];
}

export const NO_CHOICES: Choices = { services: {}, leftOut: [] };

/** The choices for a new reading of the same files, in which records may have other ids. */
export function carriedOver(
  choices: Choices,
  before: ReadRecord[],
  records: ReadRecord[],
): Choices {
  function find(old: ReadRecord) {
    const there = records.filter(({ place }) => place === old.place);
    if (there.length === 1) return there[0];
    return there.find(({ id }) => id === old.id) ?? there.find(({ title }) => title === old.title);
  }
  const unwanted = [...choices.leftOut, ...(choices.unread ?? [])];
  const services = [...before, ...unwanted].flatMap((old) => {
    const service = choices.services[old.id];
    const now = service && find(old);
    return now ? [[now.id, service] as const] : [];
  });
  return {
    sheets: choices.sheets,
    services: Object.fromEntries(services),
    leftOut: unwanted.flatMap((old) => find(old) ?? []),
    unread: unwanted.filter((old) => !find(old)),
  };
}

export function place(at: { file: string; sheet: string | null; line?: number | null }) {
  return [at.file, at.sheet && `sheet ${at.sheet}`, at.line && `line ${at.line}`]
    .filter(Boolean)
    .join(", ");
}
