import { useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { api, data } from "./client";
import type { Schemas } from "./types";

export type ReviewTask = Schemas["ReviewTask"];
export type Acceptance = Schemas["Acceptance"];

const keys = {
  queue: (offset: number) => ["review", "queue", offset],
  task: (id: string) => ["review", "task", id],
};

// A stale task would flash up, and a key pressed then would answer for the wrong write-up.
const FRESH = { gcTime: 0 };

export const useReviewQueue = (offset: number) =>
  useQuery({
    queryKey: keys.queue(offset),
    queryFn: () => data(api.GET("/api/review", { params: { query: { offset, limit: 1 } } })),
    ...FRESH,
  });

export const useReviewTask = (id: string) =>
  useQuery({
    queryKey: keys.task(id),
    queryFn: () => data(api.GET("/api/incidents/{id}/review", { params: { path: { id } } })),
    ...FRESH,
  });

export function useSaveReview(author: string | undefined) {
  const client = useQueryClient();
  return useMutation({
    mutationFn({ task, body }: { task: ReviewTask; body: Schemas["ReviewDecision"] }) {
      const params = { path: { id: task.id }, query: { author, expected_revision: task.revision } };
      return data(api.POST("/api/incidents/{id}/review", { params, body }));
    },
    // After a conflict too, so that the next try is made on the record as it now is.
    onSettled: () => client.invalidateQueries(),
  });
}

export function useUndoReview(author: string | undefined) {
  const client = useQueryClient();
  return useMutation({
    mutationFn: (id: string) =>
      data(
        api.POST("/api/incidents/{id}/review/undo", {
          params: { path: { id }, query: { author } },
        }),
      ),
    onSuccess: () => client.invalidateQueries(),
  });
}
