import { useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { useAuthor } from "../records/author";
import { api, data } from "./client";
import type { Schemas } from "./types";

const keys = { queue: (offset: number) => ["labels", offset] };

export const useLabelQueue = (offset: number) =>
  useQuery({
    queryKey: keys.queue(offset),
    queryFn: () => data(api.GET("/api/labels", { params: { query: { offset, limit: 1 } } })),
  });

/** `onStillQueued` is told if the incident at `offset` stays there, being answered only in part. */
export function useSaveLabel(offset = 0, onStillQueued?: () => void) {
  const params = { query: { author: useAuthor() } };
  const client = useQueryClient();
  return useMutation({
    mutationFn: (body: Schemas["IncidentLabel"]) => data(api.POST("/api/labels", { body, params })),
    async onSuccess({ incident }) {
      await client.invalidateQueries();
      const next = client.getQueryData<Schemas["LabelQueue"]>(keys.queue(offset))?.items[0];
      if (next?.incident.id === incident.id) onStillQueued?.();
    },
  });
}
