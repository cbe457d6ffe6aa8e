import { keepPreviousData, useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { api, data } from "./client";
import type { Query } from "./types";

export const useRecurring = (query: Query<"/api/recurring">) =>
  useQuery({
    queryKey: ["recurring", query],
    queryFn: () => data(api.GET("/api/recurring", { params: { query } })),
    placeholderData: keepPreviousData,
  });

/** Takes these incidents out of their failure. */
export function useSplitFailure(author?: string) {
  const client = useQueryClient();
  return useMutation({
    mutationFn: (ids: string[]) =>
      data(api.POST("/api/recurring/split", { body: { ids }, params: { query: { author } } })),
    onSuccess: () => client.invalidateQueries(),
  });
}
