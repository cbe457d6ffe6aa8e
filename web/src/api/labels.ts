import { useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { api, data } from "./client";
import type { Schemas } from "./types";

const keys = { queue: (offset: number) => ["labels", offset] };

export const useLabelQueue = (offset: number) =>
  useQuery({
    queryKey: keys.queue(offset),
    queryFn: () => data(api.GET("/api/labels", { params: { query: { offset, limit: 1 } } })),
  });

/** Labels the incident at `offset`. One that was answered only in part stays in the queue. */
export function useSaveLabel(offset: number, onStillQueued: () => void) {
  const client = useQueryClient();
  return useMutation({
    mutationFn: (body: Schemas["IncidentLabel"]) => data(api.POST("/api/labels", { body })),
    async onSuccess({ incident }) {
      await client.invalidateQueries();
      const next = client.getQueryData<Schemas["LabelQueue"]>(keys.queue(offset))?.items[0];
      if (next?.incident.id === incident.id) onStillQueued();
    },
  });
}
