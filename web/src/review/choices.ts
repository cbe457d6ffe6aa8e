import type { Acceptance, ReviewTask } from "../api/findings";

export interface Choice extends Acceptance {
  accepted: boolean;
}

const isSame = (one: Acceptance, other: Acceptance) =>
  one.kind === other.kind && one.quote === other.quote;

/** What there is to decide. Nothing is accepted until a person says so. */
export const proposalsOf = ({ findings }: ReviewTask): Choice[] =>
  findings
    .filter((finding) => !finding.confirmed)
    .map(({ kind, quote }) => ({ kind, quote, accepted: false }));

/** Accepts or rejects `wanted`, adding it if it is new. A fix cannot also have failed. */
export function toggled(choices: Choice[], wanted: Acceptance): Choice[] {
  const known = choices.find((choice) => isSame(choice, wanted));
  const all = known ? choices : [...choices, { ...wanted, accepted: false }];
  const contradicts = ({ kind, quote }: Choice) =>
    quote === wanted.quote && kind !== "cause" && wanted.kind !== "cause";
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
