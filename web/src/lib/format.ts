// Times are shown in UTC, as logs and the command line give them.
const DAY = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeZone: "UTC" });
const CLOCK = new Intl.DateTimeFormat("en-GB", { timeStyle: "short", timeZone: "UTC" });

export const day = (moment: string | null) => (moment ? DAY.format(new Date(moment)) : "undated");

export const dayAndTime = (moment: string) =>
  `${day(moment)}, ${CLOCK.format(new Date(moment))} UTC`;

export const number = (value: number) => value.toLocaleString("en-GB");

export const count = (value: number, noun: string, plural = `${noun}s`) =>
  `${number(value)} ${value === 1 ? noun : plural}`;

export const seconds = (value: number) => `${value.toFixed(value < 10 ? 1 : 0)} s`;

export const percent = (share: number) => `${Math.round(share * 100)}%`;

export const words = (name: string) => name.replaceAll("_", " ");

export const capital = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);

export const lines = (text: string) =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);

/** The address, if it is one that is safe to link to. */
export function webAddress(text: string | null | undefined): string | undefined {
  try {
    const url = new URL(text ?? "");
    return url.protocol === "http:" || url.protocol === "https:" ? url.href : undefined;
  } catch {
    return undefined;
  }
}
