import type { Remedy } from "../api/types";
import { changedFields, filled, type ActionItem, type RecordForm } from "./record";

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
    return combinedRemedies(bases.remedies ?? [], filled(stored.remedies), filled(mine.remedies));
  }
  if (field === "action_items") {
    return combinedActionItems(bases.action_items ?? [], stored.action_items, mine.action_items);
  }
  if (!SEVERAL_LINES.includes(field)) return undefined;
  const split = (text = "") => (text ? text.split("\n") : []);
  return merge(split(bases[field]), split(stored[field]), split(mine[field])).join("\n");
}

/** A remedy that both people changed or added stays one. If both set its outcome, mine counts. */
function combinedRemedies(base: Remedy[], theirs: Remedy[], mine: Remedy[]) {
  const both = new Map(changedByBoth(base, theirs, mine));
  const mineToo = new Set(both.values());
  return merge(base, theirs, mine).flatMap((remedy) => {
    const my = both.get(remedy);
    if (!my) return mineToo.has(remedy) ? [] : [remedy];
    const was = base.find(({ action }) => action === remedy.action);
    const outcome = my.outcome === (was?.outcome ?? "UNVERIFIED") ? remedy.outcome : my.outcome;
    const notes = ([was, remedy, my] as const).map((one) => (one?.note ? [one.note] : []));
    return [{ ...remedy, outcome, note: merge(notes[0]!, notes[1]!, notes[2]!).join(" ") || null }];
  });
}

/** An item that both people changed stays one, with my changes on top of theirs. */
function combinedActionItems(base: ActionItem[], theirs: ActionItem[], mine: ActionItem[]) {
  const byText = new Map<string, ActionItem>();
  for (const item of merge(base, theirs, mine)) {
    const was: Record<string, unknown> | undefined = base.find(({ text }) => text === item.text);
    const changed = Object.entries(item).filter(([name, value]) => value !== (was?.[name] ?? null));
    byText.set(item.text, { ...(byText.get(item.text) ?? item), ...Object.fromEntries(changed) });
  }
  return [...byText.values()];
}

/** Pairs of their and my version of one remedy. */
export function changedByBoth(base: Remedy[], theirs: Remedy[], mine: Remedy[]) {
  const [wasThere, isTheirs] = [holds(base), holds(theirs)];
  const changed = mine.filter((one) => !wasThere(one) && !isTheirs(one));
  return theirs.flatMap((their) => {
    const my = !wasThere(their) && changed.find(({ action }) => action === their.action);
    return my ? [[their, my] as const] : [];
  });
}

function holds<T>(items: T[]) {
  const texts = new Set(items.map((item) => JSON.stringify(item)));
  return (item: T) => texts.has(JSON.stringify(item));
}

/** Theirs, without what I removed, and then what I added. */
function merge<T>(base: T[], theirs: T[], mine: T[]): T[] {
  const [wasThere, isTheirs, isMine] = [holds(base), holds(theirs), holds(mine)];
  return [
    ...theirs.filter((item) => isMine(item) || !wasThere(item)),
    ...mine.filter((item) => !wasThere(item) && !isTheirs(item)),
  ];
}
