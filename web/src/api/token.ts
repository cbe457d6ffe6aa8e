import { load, save } from "../lib/storage";
import { createStore } from "../lib/store";

let token = load<string>("token") ?? load<string>("token", "localStorage");

export const currentToken = () => token;

export function setToken(value: string | undefined, { remember = false } = {}) {
  token = value;
  save("token", remember ? undefined : value);
  save("token", remember ? value : undefined, "localStorage");
}

interface Question {
  /** A token was sent, and the server did not take it. */
  refused: boolean;
  answered: Promise<boolean>;
  close: (entered: boolean) => void;
}

/** Set while requests wait for someone to enter the token. */
export const tokenQuestion = createStore<Question | null>(null);

/** Whether there is another token to try than the one `used`. Requests share one question. */
export function anotherToken(used: string | undefined): Promise<boolean> {
  const open = tokenQuestion.get();
  if (open) return open.answered;
  if (token !== used) return Promise.resolve(true);
  let resolve: (entered: boolean) => void;
  const answered = new Promise<boolean>((settle) => (resolve = settle));
  const close = (entered: boolean) => {
    tokenQuestion.set(null);
    resolve(entered);
  };
  setToken(undefined);
  tokenQuestion.set({ refused: used !== undefined, answered, close });
  return answered;
}
