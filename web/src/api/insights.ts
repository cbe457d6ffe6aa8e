import { keepPreviousData, useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { download } from "../lib/download";
import { useAuthor } from "../records/author";
import { api, data } from "./client";
import type { Query, Schemas } from "./types";

type Scope = Query<"/api/insights/report">;

const report = (query: Scope) =>
  data(api.GET("/api/insights/report", { params: { query }, parseAs: "text" }));

/** The report as HTML, with links to the app's pages. */
export const useReport = (scope: Scope) =>
  useQuery({
    queryKey: ["insights", scope],
    queryFn: () => report({ ...scope, in_app: true }),
    placeholderData: keepPreviousData,
  });

export const useReportDownload = (scope: Scope) =>
  useMutation({
    mutationFn: async () => download(new Blob([await report(scope)]), "insights.html"),
  });

export const useActionItems = (query: Query<"/api/action-items">) =>
  useQuery({
    queryKey: ["action-items", query],
    queryFn: () => data(api.GET("/api/action-items", { params: { query } })),
    placeholderData: keepPreviousData,
  });

/** A write that is signed by the author, and after which every view is read again. */
function useDecision<Sent, Saved>(
  send: (sent: Sent, query: { author?: string }) => Promise<Saved>,
) {
  const client = useQueryClient();
  const author = useAuthor();
  return useMutation({
    mutationFn: (sent: Sent) => send(sent, { author }),
    onSuccess: () => client.invalidateQueries(),
  });
}

/** Takes these incidents out of their failure. */
export const useSplitFailure = () =>
  useDecision((ids: string[], query) =>
    data(api.POST("/api/recurring/split", { body: { ids }, params: { query } })),
  );

export const useAddActionItem = () =>
  useDecision((body: Schemas["NewActionItem"], query) =>
    data(api.POST("/api/action-items", { body, params: { query } })),
  );

export const useChangeActionItem = () =>
  useDecision(({ key, ...body }: Schemas["ActionItemChange"] & { key: string }, query) =>
    data(api.PATCH("/api/action-items/{key}", { body, params: { path: { key }, query } })),
  );
