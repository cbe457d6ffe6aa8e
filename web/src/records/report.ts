import type { Seen } from "../api/types";
import { editsOf, useDraft } from "../lib/draft";
import { lines } from "../lib/format";

/** What was seen, as the fields of a form hold it. */
export interface Report {
  title: string;
  service: string;
  description: string;
  symptoms: string;
  logs: string;
}

export const toReport = (seen?: Partial<Seen>): Report => ({
  title: seen?.title ?? "",
  service: seen?.service ?? "",
  description: seen?.description ?? "",
  symptoms: seen?.symptoms?.join("\n") ?? "",
  logs: seen?.logs ?? "",
});

export const fromReport = ({ title, service, description, symptoms, logs }: Report) => ({
  title,
  service: service || null,
  description,
  symptoms: lines(symptoms),
  logs,
});

/** The incident at hand. Triage and Compare share it. */
export const useReport = (name: "report" | "asked" = "report") => useDraft(name, toReport());

/** Puts an answered report aside, so that the next one starts empty. */
export function putAside(report: Report) {
  editsOf<Report>("asked").update(report);
  editsOf<Report>("report").clearSent(report);
}

export const fillReport = (seen: Seen) => editsOf<Report>("report").update(toReport(seen));
