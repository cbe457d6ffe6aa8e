import { skipToken, useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { api, data } from "./client";
import type { Body, Schemas } from "./types";

export type Live = Schemas["LiveIncident"];
export type TimelineEvent = Schemas["Event"];

// Milliseconds between looks, so that two people see each other's work.
const LIVE_EVERY = 3000;
const LIST_EVERY = 10_000;

const keys = {
  one: (id: string | undefined) => ["live", id],
  open: (limit: number) => ["open incidents", limit],
  document: (id: string, name: string) => ["live", id, name],
};

export const useLive = (id: string | undefined, { follow = true } = {}) =>
  useQuery({
    queryKey: keys.one(id),
    queryFn: id
      ? () => data(api.GET("/api/incidents/{id}/timeline", { params: { path: { id } } }))
      : skipToken,
    refetchInterval: follow && LIVE_EVERY,
    refetchOnWindowFocus: follow,
  });

export const useOpenIncidents = (limit: number) =>
  useQuery({
    queryKey: keys.open(limit),
    queryFn: () => data(api.GET("/api/open-incidents", { params: { query: { limit } } })),
    placeholderData: (earlier) => earlier,
    refetchInterval: LIST_EVERY,
    refetchOnWindowFocus: true,
  });

/** `version` is anything that changes when the incident does. */
export const useDocument = (id: string, name: "handover" | "postmortem", version: unknown) =>
  useQuery({
    queryKey: [...keys.document(id, name), version],
    queryFn: () =>
      data(api.GET(`/api/incidents/{id}/${name}`, { params: { path: { id } }, parseAs: "text" })),
    gcTime: 0,
  });

/** A write after which every view of incidents is read again. */
function useWrite<Sent, Answer>(write: (sent: Sent) => Promise<Answer>) {
  const client = useQueryClient();
  return useMutation({
    mutationFn: write,
    onSuccess: () =>
      Promise.all(
        ["live", "open incidents", "incident", "incidents", "diagnosis"].map((name) =>
          client.invalidateQueries({ queryKey: [name] }),
        ),
      ),
  });
}

export const useOpen = (author: string | undefined, diagnosis_id?: string) =>
  useWrite((body: Body<"/api/incidents">) =>
    data(api.POST("/api/incidents", { body, params: { query: { author, diagnosis_id } } })),
  );

const about = (id: string, author: string | undefined) => ({ path: { id }, query: { author } });

type Update = Body<"/api/incidents/{id}/updates">;

/** `onSent` is called as soon as the server has it, even if the page has been left by then. */
export const useUpdate = (
  id: string,
  author: string | undefined,
  onSent?: (sent: Update) => void,
) =>
  useWrite(async (body: Update) => {
    const live = await data(
      api.POST("/api/incidents/{id}/updates", { body, params: about(id, author) }),
    );
    onSent?.(body);
    return live;
  });

export const useDiagnose = (id: string, author: string | undefined) =>
  useWrite<void, unknown>(() =>
    data(api.POST("/api/incidents/{id}/diagnose", { params: about(id, author) })),
  );

/** Rules out a cause of the diagnosis that is shown. */
export const useRuleOut = (id: string, author: string | undefined) =>
  useWrite((body: Body<"/api/incidents/{id}/ruled-out">) =>
    data(api.POST("/api/incidents/{id}/ruled-out", { body, params: about(id, author) })),
  );

export const useReconsider = (id: string, author: string | undefined) =>
  useWrite((key: string) =>
    data(
      api.DELETE("/api/incidents/{id}/ruled-out/{key}", {
        params: { path: { id, key }, query: { author } },
      }),
    ),
  );

export const useMerge = (into: string, author: string | undefined) =>
  useWrite((id: string) =>
    data(api.POST("/api/incidents/{id}/merge", { body: { into }, params: about(id, author) })),
  );

export const useSplit = (id: string, author: string | undefined) =>
  useWrite((alerts: string[]) =>
    data(api.POST("/api/incidents/{id}/split", { body: { alerts }, params: about(id, author) })),
  );

export const useRecordChange = (author: string | undefined) =>
  useWrite((body: Body<"/api/changes">) =>
    data(api.POST("/api/changes", { body, params: { query: { author } } })),
  );

export const useQuestion = (id?: string) =>
  useMutation({
    mutationFn: (question: string) =>
      data(
        id
          ? api.POST("/api/incidents/{id}/ask", { body: { question }, params: { path: { id } } })
          : api.POST("/api/ask", { body: { question } }),
      ),
  });
