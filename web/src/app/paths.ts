// An incident's id goes in the query: it comes from other tools and may hold slashes or dots.
const about = (page: string, query: Record<string, string>) =>
  `${page}?${new URLSearchParams(query)}`;

export const incidentPath = (id: string) => about("/history/incident", { id });
export const livePath = (id: string) => about("/incident", { id });
export const correctionPath = (id: string) => about("/history/correct", { id });
export const historyPath = (filters: Record<string, string>) => about("/history", filters);

export const resolvePath = (from: { diagnosis: string } | { incident: string }) =>
  about("/resolve", from);

export const diagnosisPath = (id: string) => `/diagnoses/${encodeURIComponent(id)}`;
export const comparisonPath = (id: string) => `/compare/${encodeURIComponent(id)}`;
export const replayPath = (id: string) => `/evidence/replays/${encodeURIComponent(id)}`;
export const trialPath = (id: string) => `/evidence/trials/${encodeURIComponent(id)}`;
export const casePath = (run: string, id: string) => about(`${replayPath(run)}/case`, { id });
