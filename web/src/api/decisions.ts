import { useMutation, useQueryClient } from "@tanstack/react-query";
import { useAuthor } from "../records/author";
import { api, data } from "./client";

/** Takes a decision back, by its id. */
export function useUndoDecision() {
  const client = useQueryClient();
  const query = { author: useAuthor() };
  return useMutation({
    mutationFn: (id: string) =>
      data(api.POST("/api/decisions/{id}/undo", { params: { path: { id }, query } })),
    onSuccess: () => client.invalidateQueries(),
  });
}
