import { load, save } from "./storage";
import { createStore, useStore } from "./store";

// A tab may store about 5 million characters. One long log must not crowd out the typed text.
const LONGEST_KEPT = 1_000_000;

export interface Draft<T> {
  value: T;
  /** Whether anything was changed since the last reset. */
  dirty: boolean;
  /** Fields that were too large to come through the last reload. */
  lost: (keyof T)[];
  update: (patch: Partial<T>) => void;
  reset: () => void;
  /** Takes out what was sent, and keeps whatever has been typed since. */
  clearSent: (sent: T) => void;
}

type Edits<T> = { edits: Partial<T>; lost: (keyof T)[] };

/** Stores each field under its own key, so that a keystroke never rewrites a long log. */
function createEdits<T>(name: string) {
  type Field = keyof T & string;
  const fields = new Set(load<Field[]>(`${name}.fields`));
  const restored: Edits<T> = { edits: {}, lost: [] };
  for (const field of fields) {
    const value = load<T[Field]>(`${name}:${field}`);
    if (value === undefined) restored.lost.push(field);
    else restored.edits[field] = value;
  }
  const store = createStore(restored);

  function update(patch: Partial<T>) {
    for (const field of Object.keys(patch) as Field[]) {
      const value = patch[field];
      const tooLong = typeof value === "string" && value.length > LONGEST_KEPT;
      save(`${name}:${field}`, tooLong ? undefined : value);
      fields.add(field);
    }
    save(`${name}.fields`, [...fields]);
    const { edits, lost } = store.get();
    store.set({ edits: { ...edits, ...patch }, lost: lost.filter((field) => !(field in patch)) });
  }

  function reset() {
    fields.forEach((field) => save(`${name}:${field}`, undefined));
    fields.clear();
    save(`${name}.fields`, undefined);
    store.set({ edits: {}, lost: [] });
  }

  function clearSent(sent: T) {
    const since = Object.entries(store.get().edits).flatMap(([field, now]) => {
      const then = sent[field as Field];
      if (now === then) return [];
      const isLonger = typeof now === "string" && typeof then === "string" && now.startsWith(then);
      return [[field, isLonger ? now.slice(then.length).trimStart() : now]];
    });
    reset();
    if (since.length) update(Object.fromEntries(since) as Partial<T>);
  }

  return { store, update, reset, clearSent };
}

const drafts = new Map<string, unknown>();

export function editsOf<T>(name: string) {
  if (!drafts.has(name)) drafts.set(name, createEdits<T>(name));
  return drafts.get(name) as ReturnType<typeof createEdits<T>>;
}

/** What someone typed over `initial`. It survives leaving the page and reloading the tab. */
export function useDraft<T extends object>(name: string, initial: T): Draft<T> {
  const { store, ...actions } = editsOf<T>(name);
  const { edits, lost } = useStore(store);
  const dirty = Object.keys(edits).length > 0;
  return { value: { ...initial, ...edits }, dirty, lost, ...actions };
}
