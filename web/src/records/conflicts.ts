import type { Remedy } from "../api/types";
import { changedFields, filled, type RecordForm } from "./record";

export type Field = keyof RecordForm;

/** For each field that someone is editing, what the record said when they began. */
export type Bases = Partial<RecordForm>;

const SEVERAL_LINES = [
  ...["description", "symptoms", "logs", "root_cause"],
  ...["contributing_factors", "narrative", "tags"],
];

/** The fields in which saving `mine` would undo a change that its author has not seen. */
export function conflictingFields(stored: RecordForm, bases: Bases, mine: RecordForm): Field[] {
  const theirs = changedFields({ ...stored, ...bases }, stored);
  const edited = Object.keys(changedFields(stored, mine)) as Field[];
  return edited.filter((field) => field in theirs || !(field in bases));
}

/** Both people's changes to a field of several items or lines. Undefined for any other field. */
export function combined(field: Field, stored: RecordForm, bases: Bases, mine: RecordForm) {
  if (field === "remedies") {
    return merge<Remedy>(bases.remedies ?? [], filled(stored.remedies), filled(mine.remedies));
  }
  if (!SEVERAL_LINES.includes(field)) return undefined;
  const split = (text = "") => (text ? text.split("\n") : []);
  return merge(split(bases[field]), split(stored[field]), split(mine[field])).join("\n");
}

/** Theirs, without what I removed, and then what I added. */
function merge<T>(base: T[], theirs: T[], mine: T[]): T[] {
  const holds = (items: T[]) => {
    const texts = new Set(items.map((item) => JSON.stringify(item)));
    return (item: T) => texts.has(JSON.stringify(item));
  };
  const [wasThere, isTheirs, isMine] = [holds(base), holds(theirs), holds(mine)];
  return [
    ...theirs.filter((item) => isMine(item) || !wasThere(item)),
    ...mine.filter((item) => !wasThere(item) && !isTheirs(item)),
  ];
}
