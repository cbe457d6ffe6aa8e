import type { Acceptance, ReviewTask } from "../api/findings";

export interface Choice extends Acceptance {
  accepted: boolean;
  /** In an earlier review. */
  confirmed?: boolean;
}

const isSame = (one: Acceptance, other: Acceptance) =>
  one.kind === other.kind && one.quote === other.quote;

/** What there is to decide. Only what a person confirmed earlier starts out accepted. */
export const proposalsOf = ({ findings }: ReviewTask): Choice[] =>
  findings.map(({ kind, quote, confirmed }) => ({ kind, quote, accepted: confirmed, confirmed }));

/**
 * Accepts or rejects `wanted`, adding it if it is new. A fix cannot also have failed, and a new
 * cause takes the place of one that was confirmed earlier.
 */
export function toggled(choices: Choice[], wanted: Acceptance): Choice[] {
  const known = choices.find((choice) => isSame(choice, wanted));
  const all = known ? choices : [...choices, { ...wanted, accepted: false }];
  const contradicts = ({ kind, quote, confirmed }: Choice) =>
    wanted.kind === "cause"
      ? kind === "cause" && confirmed && !known?.confirmed && !known?.accepted
      : kind !== "cause" && quote === wanted.quote;
  return all.map((choice) => ({
    ...choice,
    accepted: isSame(choice, wanted) ? !choice.accepted : choice.accepted && !contradicts(choice),
  }));
}

/** Accepts the first cause and the first fix. */
export const withTheBest = (choices: Choice[]) =>
  (["cause", "fix"] as const).reduce((all, kind) => {
    const best = all.find((choice) => choice.kind === kind);
    return best && !best.accepted ? toggled(all, best) : all;
  }, choices);
